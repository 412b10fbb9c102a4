#include "libattach/attachment/tool_spec.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/install.h"
#include "libattach/base/scope.h"
#include "libattach/base/tool_name.h"

struct latt_error *tool_spec_init(struct tool_spec *spec, const char *text)
{
	*spec = (struct tool_spec){ 0 };
	size_t length = text ? tool_location_length(text) : 0;
	if (!length)
		return error_create(LATT_ERROR_INVALID,
				    "a tool's name is empty; give a bundled name or a path");
	spec->options = text + length + (text[length] != '\0');
	spec->location = strndup(text, length);
	if (!spec->location)
		return error_no_memory();
	tool_name_of(text, spec->name);
	if (strlen(spec->options) >= TOOL_OPTIONS_SIZE)
		return error_create(LATT_ERROR_INVALID,
				    "the options of %s are longer than the limit of %d bytes; pass "
				    "the tool a file instead",
				    spec->name, TOOL_OPTIONS_SIZE - 1);
	return NULL;
}

void tool_spec_deinit(struct tool_spec *spec)
{
	plan_deinit(&spec->plan);
	free(spec->location);
	spec->location = NULL;
}

static int is_tool_file(const struct dirent *entry)
{
	return entry->d_name[tool_stem_length(entry->d_name)] != '\0';
}

static struct latt_error *no_such_tool(const char *name, const char *directory)
{
	char names[512] = "";
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_tool_file, alphasort);
	for (int i = 0; i < count; i++) {
		size_t used = strlen(names);
		snprintf(names + used, sizeof(names) - used, "%s%.*s", i ? ", " : "",
			 (int)tool_stem_length(entries[i]->d_name), entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return error_create(
		LATT_ERROR_NOT_FOUND,
		"there is no bundled tool called %s (there are: %s); a tool of your own "
		"needs a slash in its path, as in ./%s",
		name, *names ? names : "none", name);
}

static struct latt_error *find_bundled(const char *name, char **ret)
{
	AUTO_FREE char *directory = NULL;
	TRY(install_path("tools", &directory));
	char *path;
	if (asprintf(&path, "%s/%s" TOOL_SUFFIX, directory, name) < 0)
		return error_no_memory();
	*ret = path;
	return access(path, F_OK) < 0 ? no_such_tool(name, directory) : NULL;
}

struct latt_error *tool_spec_plan(struct tool_spec *spec, const struct loader *loader)
{
	AUTO_FREE char *bundled = NULL;
	if (!strchr(spec->location, '/'))
		TRY(find_bundled(spec->location, &bundled));
	const char *path = bundled ? bundled : spec->location;
	TRY(spec->isolated ? plan_init_isolated(&spec->plan, loader, path)
			   : plan_init(&spec->plan, loader, path));
	const struct library_file *file = plan_library(&spec->plan);
	if (elf_symbol_find(&file->reader, &file->dynamic, TOOL_ENTRY_SYMBOL, NULL) ||
	    elf_symbol_find(&file->reader, &file->dynamic, HSA_TOOL_ENTRY_SYMBOL, NULL) ||
	    elf_symbol_find(&file->reader, &file->dynamic, OMPT_TOOL_ENTRY_SYMBOL, NULL))
		return NULL;
	return error_create(LATT_ERROR_LIBRARY,
			    "%s is not a tool, since it exports no " TOOL_ENTRY_SYMBOL
			    "; define that, or use load for a plain library",
			    file->path);
}
