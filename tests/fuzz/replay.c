// In place of libFuzzer: runs a fuzzer on no input, and on each file that is named.
#include <err.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	static uint8_t data[1 << 20];
	LLVMFuzzerTestOneInput(data, 0);
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "re");
		if (!file)
			err(1, "%s", argv[i]);
		size_t size = fread(data, 1, sizeof(data), file);
		REQUIRE(feof(file));
		fclose(file);
		fprintf(stderr, "%s\n", argv[i]);
		LLVMFuzzerTestOneInput(data, size);
	}
	return 0;
}
