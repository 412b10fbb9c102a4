// The readers of trace files. What they accept can be summed up and written in each format, and
// comes back from that with as many events. An input that begins as CTF's metadata does is that up
// to a NUL, and then a stream.
#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/trace/ctf.h"
#include "cli/trace/summary.h"
#include "tests/fuzz/fuzz.h"

static char home[] = "/tmp/fuzz_trace.XXXXXX";

static void remove_all(const char *path)
{
	DIR *list = opendir(path);
	for (const struct dirent *entry; list && (entry = readdir(list));) {
		char inner[PATH_MAX];
		snprintf(inner, sizeof(inner), "%s/%s", path, entry->d_name);
		if (*entry->d_name != '.')
			remove_all(inner);
	}
	if (list)
		closedir(list);
	remove(path);
}

static void leave_home(void)
{
	remove_all(home);
}

// It lasts until the next call.
static const char *at_home(const char *name)
{
	static char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", home, name);
	return path;
}

static void write_file(const char *name, const void *data, size_t size)
{
	FILE *file = fopen(at_home(name), "we");
	REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static bool begins_with(const uint8_t *data, size_t size, const char *text)
{
	return size >= strlen(text) && memcmp(data, text, strlen(text)) == 0;
}

static const struct trace_format *lay_out(const uint8_t *data, size_t size)
{
	remove_all(at_home("in"));
	if (!begins_with(data, size, "/*")) {
		write_file("in", data, size);
		return begins_with(data, size, "{") ? &trace_jsonl : &trace_perfetto;
	}
	size_t text = strnlen((const char *)data, size), stream = LESSER(text + 1, size);
	REQUIRE(mkdir(at_home("in"), 0700) == 0);
	write_file("in/" CTF_METADATA, data, text);
	write_file("in/stream_0", data + stream, size - stream);
	return &trace_ctf;
}

// Returns how many events it has, or -1 if it is refused.
static int64_t summarise(const struct trace_format *format, const char *name)
{
	struct trace_reader *reader = format->open(at_home(name));
	struct summary *summary = summary_create();
	int64_t count = 0;
	for (const struct latt_event *event; (event = reader->next(reader)); count++)
		summary_add(summary, event);
	json_object_put(summary_json(summary));
	summary_destroy(summary);
	count = reader->failed ? -1 : count;
	reader->destroy(reader);
	return count;
}

static void convert(const struct trace_format *from, const struct trace_format *to)
{
	static struct output output;
	remove_all(at_home("out"));
	REQUIRE(!to->open_output(&output, at_home("out")) && !output_begin(&output));
	struct trace_reader *reader = from->open(at_home("in"));
	struct trace_writer *writer = to->create(&output, &reader->clock);
	for (const struct latt_event *event; (event = reader->next(reader));)
		writer->add(writer, event);
	writer->flush(writer);
	REQUIRE(!writer->destroy(writer));
	reader->destroy(reader);
	REQUIRE(!output_close(&output, EXIT_DONE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct trace_format *const formats[] = { &trace_jsonl, &trace_ctf,
							      &trace_perfetto };
	static bool has_home;
	REQUIRE(has_home || (has_home = mkdtemp(home) && atexit(leave_home) == 0));
	const struct trace_format *format = lay_out(data, size);
	int64_t count = summarise(format, "in");
	FOR_EACH (other, formats, count > 0 ? ARRAY_SIZE(formats) : 0) {
		convert(format, *other);
		REQUIRE(summarise(*other, "out") == count);
	}
	return 0;
}
