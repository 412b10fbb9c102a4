// Prints what became of the patch in lazy_overwrite.c.
#include <stdio.h>

int patch_is_lost(void);

int main(void)
{
	puts(patch_is_lost() ? "lost" : "kept");
	return 0;
}
