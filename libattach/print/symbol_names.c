#include "libattach/print/symbol_names.h"

#include <lateattach/demangle.h>
#include <string.h>

#include "libattach/print/scanner.h"
#include "proto/macros.h"

#define ANONYMOUS "(anonymous namespace)::"

// The length of what a spelling leaves out there.
static size_t noise_length(const char *at)
{
	if (strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0)
		return strlen(ANONYMOUS);
	if (strncmp(at, "[abi:", 5) == 0 && strchr(at, ']'))
		return strcspn(at, "]") + 1;
	// The parameters of the function that a static variable is in.
	size_t length = 0;
	for (int open = 0; *at == '(' && at[length] && (open || !length); length++)
		open += (at[length] == '(') - (at[length] == ')');
	if (length && strncmp(at + length, " const", 6) == 0)
		length += 6;
	return strncmp(at + length, "::", 2) == 0 ? length : 0;
}

const char *symbol_spelling(const char *symbol, char buffer[SPELLING_SIZE])
{
	const char *at = latt_demangle(symbol, buffer, SPELLING_SIZE,
				       LATT_DEMANGLE_NO_PARAMETERS | LATT_DEMANGLE_NO_HASHES);
	const char *suffix = strstr(at, ".lto_priv.");
	size_t length = 0;
	while (*at && at != suffix && length < SPELLING_SIZE - 1) {
		size_t noise = *at == '(' || *at == '[' ? noise_length(at) : 0;
		if (noise)
			at += noise;
		else
			buffer[length++] = *at++;
	}
	buffer[length] = '\0';
	return buffer;
}

// Demangling is the slow part. A symbol holds its name's first word, unless that is one of the
// few that have a code, so most are ruled out by their bytes.
static bool may_be_called(const char *symbol, const char *name)
{
	const char *end = name + strcspn(name, "(<[ "), *word = end;
	while (word > name && scanner_is_word_byte(word[-1]) && !(word[-1] & 0x80))
		word--;
	return *end || memmem(symbol, strlen(symbol), word, (size_t)(end - word)) ||
	       strstr(name, "operator");
}

bool symbol_is_called(const char *symbol, const char *name)
{
	char buffer[SPELLING_SIZE];
	if (strcmp(symbol, name) == 0)
		return true;
	return may_be_called(symbol, name) &&
	       (strcmp(symbol_spelling(symbol, buffer), name) == 0 ||
		strcmp(latt_demangle(symbol, buffer, sizeof(buffer), LATT_DEMANGLE_NO_HASHES),
		       name) == 0);
}

bool symbol_is_function_static(const char *symbol, const char *name)
{
	const char *dot = strchr(symbol, '.'), *colon = strrchr(name, ':');
	if (!dot)
		return false;
	name = colon ? colon + 1 : name;
	if (dot[1] < '0' || dot[1] > '9')
		symbol = dot + 1;
	return strcspn(symbol, ".") == strlen(name) && strncmp(symbol, name, strlen(name)) == 0;
}

bool path_ends_with(const char *path, const char *given)
{
	if (!path || strlen(given) > strlen(path))
		return false;
	const char *end = path + strlen(path) - strlen(given);
	return strcmp(end, given) == 0 && (end == path || end[-1] == '/');
}

// "libc" and "libc.so" also name libc.so.6, and libc-2.17.so.
static bool library_is_called(const struct printing *printing, const struct library *library,
			      const char *given)
{
	const char *name = library_short_name(library), *rest = name + strlen(given);
	if (path_ends_with(library->path, given) || strcmp(name, given) == 0)
		return true;
	if (strncmp(name, given, strlen(given)) == 0 &&
	    (*rest == '.' || (*rest == '-' && rest[1] >= '0' && rest[1] <= '9')))
		return true;
	return loader_has_soname(&printing->loader, library, given);
}

struct module *name_scope_module(struct printing *printing, const struct name_scope *scope,
				 const struct library *library)
{
	bool elsewhere = scope->namespace_id == ANY_NAMESPACE
				 ? library->entry.proxy
				 : library->entry.namespace_id != scope->namespace_id;
	if (elsewhere || (scope->library ? !library_is_called(printing, library, scope->library)
					 : library == printing->agent))
		return NULL;
	return modules_of(&printing->modules, library);
}

static bool holds_a_library(struct printing *printing, const struct name_scope *scope)
{
	FOR_EACH (library, printing->loader.libraries, printing->loader.count)
		if (name_scope_module(printing, scope, library))
			return true;
	return false;
}

struct latt_error *name_scope_read(struct printing *printing, const struct name *name,
				   struct name_scope *ret)
{
	pid_t pid = printing->loader.process->pid;
	*ret = (struct name_scope){ name->namespace_id };
	if (name->namespace_id != ANY_NAMESPACE && !holds_a_library(printing, ret))
		return error_create(LATT_ERROR_NOT_FOUND,
				    "there is no namespace %ld; lateattach inspect %d lists them",
				    name->namespace_id, pid);
	if (!name->scope_count)
		return NULL;
	ret->library = name->scopes[0];
	ret->file = name->scopes[1];
	if (holds_a_library(printing, ret))
		return NULL;
	if (ret->file || strstr(ret->library, ".so"))
		return error_create(LATT_ERROR_NOT_FOUND,
				    "there is no library '%s'; lateattach inspect %d lists them",
				    ret->library, pid);
	*ret = (struct name_scope){ name->namespace_id, .file = name->scopes[0] };
	return NULL;
}
