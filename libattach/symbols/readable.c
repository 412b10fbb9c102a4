#include "libattach/symbols/readable.h"

enum {
	MAX_NAME_BYTES = 32768
};

const char *readable_name(struct pool *pool, const char *symbol)
{
	char name[MAX_NAME_BYTES];
	return pool_copy_text(pool,
			      latt_demangle(symbol, name, sizeof(name), LATT_DEMANGLE_NO_HASHES));
}
