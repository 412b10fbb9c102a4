// One thread and nothing but libc: before glibc 2.34 it has neither libpthread nor libdl. For each
// line it prints the biases of its libraries.
#include <link.h>

#include "target.h"

static int print_library(struct dl_phdr_info *library, size_t size, void *unused)
{
	printf("%#lx ", library->dlpi_addr);
	return 0;
}

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		dl_iterate_phdr(print_library, NULL);
		puts("");
	}
	return 0;
}
