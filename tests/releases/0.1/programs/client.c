// usage: client inspect|misuse|threads PID, client load PID LIBRARY, or client attach PID TOOL
//
// Uses the installed library as an outside program would.
#include <inttypes.h>
#include <lateattach/lateattach.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "target.h"

#define THREADS 4
#define ROUNDS 20

#ifdef OWN_DEBUGGER
// A program with a debugger of its own has libthread_db's callbacks too, for handles of its own.
int ps_pdread(void *handle, void *address, void *buffer, size_t size)
{
	abort();
}
#endif

static void must(struct latt_error *error)
{
	if (!error)
		return;
	printf("error %d: %s\n", latt_error_code(error), latt_error_message(error));
	latt_error_destroy(error);
	exit(1);
}

static bool fails_with(struct latt_error *error, enum latt_error_code code)
{
	bool as_expected = error && latt_error_code(error) == code;
	latt_error_destroy(error);
	return as_expected;
}

static void inspect(struct latt_process *process)
{
	struct latt_snapshot *snapshot;
	must(latt_inspect(process, NULL, &snapshot));
	for (size_t i = 0; i < snapshot->namespaces[0]->library_count; i++) {
		const struct latt_library *library = snapshot->namespaces[0]->libraries[i];
		printf("%s %#" PRIx64 "\n", library->path, library->bias);
	}
	for (size_t i = 0; i < snapshot->thread_count; i++)
		printf("%d %#" PRIx64 "\n", snapshot->threads[i]->tid,
		       snapshot->threads[i]->pthread);
	latt_snapshot_destroy(snapshot);
}

static void misuse(struct latt_process *process)
{
	struct latt_snapshot *snapshot = NULL;
	struct {
		struct latt_inspect_opts known;
		uint64_t from_a_later_version;
	} opts = { { sizeof(opts), LATT_INSPECT_THREADS }, 1 };
	CHECK(fails_with(latt_inspect(process, &opts.known, &snapshot), LATT_ERROR_INVALID));
	struct latt_inspect_opts sizeless = { 0 }, unknown = { sizeof(unknown), 1ULL << 40 };
	CHECK(fails_with(latt_inspect(process, &sizeless, &snapshot), LATT_ERROR_INVALID));
	CHECK(fails_with(latt_inspect(process, &unknown, &snapshot), LATT_ERROR_INVALID));
	CHECK(!snapshot);

	opts.from_a_later_version = 0;
	must(latt_inspect(process, &opts.known, &snapshot));
	CHECK(snapshot->threads && !snapshot->namespaces);
	latt_snapshot_destroy(snapshot);

	struct latt_opts keep = { sizeof(keep), LATT_KEEP };
	size_t count;
	CHECK(fails_with(latt_load(process, "/no/such.so", &keep, NULL), LATT_ERROR_INVALID));
	CHECK(fails_with(latt_load(process, "/no/such.so", NULL, NULL), LATT_ERROR_LIBRARY));
	CHECK(fails_with(latt_detach(process, NULL, NULL, &count), LATT_ERROR_NOT_FOUND));
	struct latt_tally_opts isolated = { sizeof(isolated), LATT_ISOLATE, .tool = "io" };
	struct latt_attachment *tally;
	CHECK(fails_with(latt_tally(process, &isolated, &tally), LATT_ERROR_INVALID));
	CHECK(fails_with(latt_tally(process, NULL, &tally), LATT_ERROR_INVALID));
	latt_snapshot_destroy(NULL);
	latt_process_close(NULL);
	must(latt_attachment_close(NULL));
}

static void *inspect_often(void *shared)
{
	struct latt_process *process;
	must(latt_process_open(latt_process_pid(shared), &process));
	for (int round = 0; round < ROUNDS; round++) {
		struct latt_snapshot *snapshot;
		must(latt_inspect(process, NULL, &snapshot));
		CHECK(snapshot->incomplete_count == 0 && snapshot->threads[1]->start_routine_name);
		latt_snapshot_destroy(snapshot);
	}
	latt_process_close(process);
	return NULL;
}

static void inspect_from_threads(struct latt_process *process)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, inspect_often, process) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void load(struct latt_process *process, const char *path)
{
	struct latt_load_result result = { .size = sizeof(result) };
	must(latt_load(process, path, NULL, &result));
	printf("%#" PRIx64 "\n", result.bias);
}

// Prints the libraries that are replayed, then detaches.
static void attach(struct latt_process *process, const char *tool)
{
	struct latt_attachment *attachment;
	must(latt_attach(process, &tool, 1, NULL, &attachment));
	while (!latt_attachment_has_ended(attachment)) {
		poll(&(struct pollfd){ latt_attachment_fd(attachment), POLLIN, 0 }, 1, -1);
		for (const struct latt_event *event; (event = latt_attachment_next(attachment));) {
			if (event->kind == LATT_EVENT_LIBRARY_LOAD)
				puts(event->library.path);
			if (event->kind == LATT_EVENT_REPLAY_END)
				latt_attachment_stop(attachment);
		}
	}
	must(latt_attachment_close(attachment));
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	struct latt_process *process;
	must(latt_process_open(atoi(argv[2]), &process));
	if (strcmp(argv[1], "inspect") == 0)
		inspect(process);
	else if (strcmp(argv[1], "misuse") == 0)
		misuse(process);
	else if (strcmp(argv[1], "threads") == 0)
		inspect_from_threads(process);
	else if (strcmp(argv[1], "load") == 0)
		load(process, argv[3]);
	else
		attach(process, argv[3]);
	latt_process_close(process);
	return 0;
}
