#include "libattach/base/install.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/scope.h"

const char *latt_version(void)
{
	return LATEATTACH_VERSION;
}

struct latt_error *install_path(const char *name, char **ret)
{
	Dl_info self;
	AUTO_FREE char *library =
		dladdr(install_path, &self) ? realpath(self.dli_fname, NULL) : NULL;
	if (!library)
		return error_create(
			LATT_ERROR_SYSTEM,
			"liblateattach is no longer where it was loaded from; run again");
	*strrchr(library, '/') = '\0';
	return asprintf(ret, "%s/lateattach/%s", library, name) < 0 ? error_no_memory() : NULL;
}
