#include "demangle/rust/punycode.h"

enum {
	MAX_CHARACTERS = 256,
	// The parameters of section 5.
	BASE = 36,
	T_MIN = 1,
	T_MAX = 26,
	SKEW = 38,
	DAMP = 700,
	INITIAL_BIAS = 72,
	INITIAL_CODE = 128,
};

static bool take_delta(struct cursor *encoded, uint32_t bias, uint64_t *ret)
{
	uint64_t weight = 1;
	*ret = 0;
	for (uint32_t k = BASE; weight <= UINT32_MAX; k += BASE) {
		char c = cursor_next(encoded);
		if (!is_lower(c) && !is_digit(c))
			break;
		uint32_t digit = is_lower(c) ? c - 'a' : c - '0' + 26;
		uint32_t threshold = k <= bias ? T_MIN : k >= bias + T_MAX ? T_MAX : k - bias;
		*ret += digit * weight;
		if (digit < threshold)
			return true;
		weight *= BASE - threshold;
	}
	return false;
}

static uint32_t next_bias(uint64_t delta, size_t count, bool is_first)
{
	delta /= is_first ? DAMP : 2;
	delta += delta / count;
	uint32_t bias = 0;
	for (; delta > (BASE - T_MIN) * T_MAX / 2; bias += BASE)
		delta /= BASE - T_MIN;
	return bias + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

bool name_put_punycode(struct name_text *name, struct cursor encoded)
{
	uint32_t text[MAX_CHARACTERS];
	size_t count = 0;
	const char *deltas = encoded.end;
	while (deltas > encoded.at && deltas[-1] != '_')
		deltas--;
	for (; encoded.at + 1 < deltas && count < MAX_CHARACTERS; encoded.at++)
		text[count++] = (unsigned char)*encoded.at;
	encoded.at = deltas;

	uint64_t code = INITIAL_CODE, position = 0, delta;
	uint32_t bias = INITIAL_BIAS;
	while (cursor_left(&encoded)) {
		bool is_first = encoded.at == deltas;
		if (count == MAX_CHARACTERS || !take_delta(&encoded, bias, &delta))
			return false;
		bias = next_bias(delta, ++count, is_first);
		code += (position + delta) / count;
		position = (position + delta) % count;
		if (code > INT32_MAX)
			return false;
		uint32_t moving = code;
		for (size_t i = position++; i < count; i++) {
			uint32_t displaced = i + 1 < count ? text[i] : 0;
			text[i] = moving;
			moving = displaced;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (!name_put_unicode(name, text[i]))
			return false;
	return encoded.end > deltas;
}
