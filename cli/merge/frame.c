#include "cli/merge/frame.h"

#include <string.h>

#include "libattach/base/scope.h"
#include "libattach/core/role.h"
#include "proto/macros.h"
#include "proto/strings.h"

// Besides those that give a thread a role. Each is how a file's name begins.
static const char *const runtime_libraries[] = {
	"libmpi_", "libmpifort", "libmpichfort", "libmpicxx",  "mca_",	       "libfabric.",
	"libpsm",  "libnccl.",	 "librccl.",	 "libOpenCL.", "libamdocl64.",
};
static const char *const system_libraries[] = {
	"libc.so",  "libc-2.",	  "libpthread", "ld-linux",  "ld-2.",	     "ld-musl",
	"libm.so",  "libm-2.",	  "libmvec",	"librt.",    "librt-",	     "linux-vdso",
	"libgcc_s", "libstdc++.", "libc++.",	"libc++abi", "libgfortran.",
};

struct merged_frame frame_read(struct json_object *object)
{
	return (struct merged_frame){
		json_member_text(object, "function"),
		json_member_text(object, "library"),
		json_member_text(object, "file"),
		json_member_text(object, "offset"),
		GREATER(json_object_get_int(json_member(object, "line")), 0),
	};
}

static void add_known(struct json_object *object, const char *key, const char *text)
{
	if (text)
		json_add(object, key, json_text(text));
}

struct json_object *frame_write(const struct merged_frame *frame)
{
	struct json_object *object = json_object_new_object();
	add_known(object, "function", frame->function);
	add_known(object, "library", frame->library);
	add_known(object, "offset", frame->offset);
	add_known(object, "file", frame->file);
	if (frame->line)
		json_add(object, "line", json_int(frame->line));
	return object;
}

int frame_compare(const struct merged_frame *a, const struct merged_frame *b)
{
	const char *const texts[][2] = { { a->function, b->function },
					 { a->library, b->library },
					 { a->file, b->file },
					 { a->offset, b->offset } };
	FOR_EACH (pair, texts, ARRAY_SIZE(texts)) {
		int order = text_compare((*pair)[0], (*pair)[1]);
		if (order)
			return order;
	}
	return COMPARE(a->line, b->line);
}

static bool is_among(const char *path, const char *const *prefixes, size_t count)
{
	const char *name = path_base_name(path);
	FOR_EACH (prefix, prefixes, count)
		if (has_prefix(name, *prefix))
			return true;
	return false;
}

enum frame_owner frame_owner(const struct merged_frame *frame)
{
	const char *function = frame->function ?: "", *library = frame->library ?: "";
	const char *role = role_of_library(library);
	// The standard reserves these names, so they also tell an MPI that is linked in, or a tool.
	if (has_prefix(function, "MPI_") || has_prefix(function, "PMPI_") ||
	    strcmp(role, "mpi") == 0 || strcmp(role, "gpu") == 0 ||
	    is_among(library, runtime_libraries, ARRAY_SIZE(runtime_libraries)))
		return OWNER_RUNTIME;
	return strcmp(role, "openmp") == 0 ||
			       is_among(library, system_libraries, ARRAY_SIZE(system_libraries))
		       ? OWNER_SYSTEM
		       : OWNER_APPLICATION;
}

char *frame_describe(const struct merged_frame *frame)
{
	const char *function = frame->function ?: "??";
	if (frame->file && frame->line)
		return text_format("%s at %s:%d", function, frame->file, frame->line);
	if (!frame->library)
		return text_copy(function);
	return text_format("%s (%s%s%s)", function, path_base_name(frame->library),
			   frame->offset ? "+" : "", frame->offset ?: "");
}
