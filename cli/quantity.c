#include "cli/quantity.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

#define DIGITS "0123456789"
#define MAX_SIZE (1LL << 50)
#define MAX_DURATION_MS 1e12 // In nanoseconds it must fit 63 bits.

bool quantity_parse_count(const char *text, int64_t *ret)
{
	long long count = strtoll(text, NULL, 10);
	if (!*text || text[strspn(text, DIGITS)] || count == LLONG_MAX)
		return false;
	*ret = count;
	return true;
}

bool quantity_parse_id(const char *text, int32_t *ret)
{
	int64_t id;
	if (!quantity_parse_count(text, &id) || id == 0 || id > INT32_MAX)
		return false;
	*ret = (int32_t)id;
	return true;
}

bool quantity_parse_duration(const char *text, int64_t *ms_ret)
{
	static const struct {
		const char *suffix;
		double ms;
	} units[] = { { "ms", 1 }, { "", 1e3 }, { "s", 1e3 }, { "m", 60e3 }, { "h", 3600e3 } };
	char *suffix;
	double count = strtod(text, &suffix);
	// strtod also takes signs, exponents, hexadecimal and "inf".
	if (suffix != text + strspn(text, DIGITS "."))
		return false;
	FOR_EACH (unit, units, ARRAY_SIZE(units)) {
		double ms = count * unit->ms;
		if (strcmp(suffix, unit->suffix) == 0 && ms > 0 && ms <= MAX_DURATION_MS) {
			*ms_ret = GREATER((int64_t)(ms + 0.999), 1);
			return true;
		}
	}
	return false;
}

bool quantity_parse_size(const char *text, int64_t *ret)
{
	static const char units[] = "KMG";
	char *suffix;
	long long count = strtoll(text, &suffix, 10);
	const char *unit = *suffix && !suffix[1] ? strchr(units, toupper(*suffix)) : NULL;
	if (suffix != text + strspn(text, DIGITS) || count <= 0 || (*suffix && !unit))
		return false;
	int64_t scale = unit ? 1024LL << 10 * (unit - units) : 1;
	return !__builtin_mul_overflow(count, scale, ret) && *ret < MAX_SIZE;
}
