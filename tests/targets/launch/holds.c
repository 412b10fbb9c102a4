// Starts its arguments held, says the id, and on a line of input releases or else closes it.
#include <lateattach/lateattach.h>
#include <stdio.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	struct latt_process *process;
	struct latt_error *error =
		latt_process_start((const char *const *)argv + 1, NULL, &process);
	if (error) {
		dprintf(1, "%s\n", latt_error_message(error));
		return 1;
	}
	dprintf(1, "%d\n", latt_process_pid(process));
	if (getchar() == 'r' && latt_process_release(process))
		return 1;
	latt_process_close(process);
	int status = -1;
	wait(&status);
	dprintf(1, "status %d\n", status);
	return 0;
}
