#include "libattach/base/opts.h"

#include <string.h>

#include "libattach/base/clock.h"
#include "proto/macros.h"

#define MAX_OPTS_SIZE 4096

struct latt_error *opts_copy(const void *given, void *ret, size_t size)
{
	memset(ret, 0, size);
	if (!given)
		return NULL;
	size_t given_size = *(const size_t *)given;
	if (given_size < sizeof(size_t) || given_size > MAX_OPTS_SIZE)
		return error_create(LATT_ERROR_INVALID,
				    "the options' size is %zu; set it to their sizeof", given_size);
	for (size_t at = size; at < given_size; at++)
		if (((const char *)given)[at])
			return error_create(
				LATT_ERROR_INVALID,
				"an option is unknown to this liblateattach; upgrade it");
	memcpy(ret, given, LESSER(size, given_size));
	return NULL;
}

struct latt_error *opts_check_flags(uint32_t flags, uint32_t known_flags)
{
	if (!(flags & ~known_flags))
		return NULL;
	return error_create(LATT_ERROR_INVALID,
			    "the flags %#x mean nothing to this call; leave them out, or upgrade "
			    "liblateattach",
			    flags & ~known_flags);
}

struct latt_error *opts_read(const struct latt_opts *given, uint32_t known_flags,
			     struct latt_opts *ret)
{
	TRY(opts_copy(given, ret, sizeof(*ret)));
	TRY(opts_check_flags(ret->flags, known_flags));
	if (!ret->timeout_ms)
		ret->timeout_ms = DEFAULT_TIMEOUT_MS;
	return NULL;
}
