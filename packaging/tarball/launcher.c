// The programs in the tarball's bin/ are copies of this one, linked statically. It starts its
// namesake in libexec/ on the loader and the libraries in runtime/, so it needs nothing of the
// system's, not even a shell. It sets no variable that a child could inherit.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char *what, const char *remedy)
{
	fprintf(stderr, "%s: %s: %s; %s\n", program_invocation_short_name, what, strerror(errno),
		remedy);
	return 1;
}

int main(int argc, char **argv)
{
	char self[PATH_MAX], loader[2 * PATH_MAX], program[2 * PATH_MAX];
	if (!realpath("/proc/self/exe", self))
		return fail("/proc/self/exe", "mount /proc");
	const char *name = strrchr(self, '/') + 1;
	int length = (int)(name - self);
	snprintf(loader, sizeof(loader), "%.*s../runtime/ld.so", length, self);
	snprintf(program, sizeof(program), "%.*s../libexec/%s", length, self, name);

	// A program starts itself again through argv[0], since /proc/self/exe will be the loader.
	char *start[] = {
		loader, "--library-path", "$ORIGIN/../runtime", "--argv0", self, program
	};
	size_t count = sizeof(start) / sizeof(*start);
	char *words[count + (size_t)argc];
	memcpy(words, start, sizeof(start));
	memcpy(words + count, argv + 1, (size_t)argc * sizeof(*argv));
	execv(loader, words);
	return fail(loader, "unpack the whole tarball, on a file system without noexec");
}
