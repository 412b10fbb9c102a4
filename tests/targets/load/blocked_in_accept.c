// usage: blocked_in_accept SOCKET_PATH
//
// Waits in accept, greets each client, and never allocates meanwhile.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "target.h"

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_begin();
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(listen(listener, 1) == 0);
	puts("ready");
	for (;;) {
		int client = accept(listener, NULL, NULL);
		CHECK(client >= 0 && write(client, "hello", 5) == 5 && close(client) == 0);
	}
}
