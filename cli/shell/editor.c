#include "cli/shell/editor.h"

#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>

#include "cli/text.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define OVERLOOKING_LEAKS(call) (__lsan_disable(), call, __lsan_enable())
#else
#define OVERLOOKING_LEAKS(call) call
#endif

#define PROMPT "(lateattach) "
#define HISTORY_SIZE 1000
#define MAX_LISTED 100
#define LIST_WIDTH 80

// clang-format off
#define CALLS(X) \
	X(el_init) X(el_end) X(el_set) X(el_get) X(el_gets) X(el_line) X(el_insertstr) \
	X(el_source) X(history_init) X(history_end) X(history)
// clang-format on
#define DECLARE(name) __typeof__(name) *(name);
static struct {
	CALLS(DECLARE)
} edit;

struct editor {
	editor_completer *complete;
	void *context;
	EditLine *line; // NULL without libedit.
	History *history;
	char *history_path; // NULL if it is not kept.
	char *text;
	size_t text_size;
};

// Debian numbers it 2, and others 0.
static bool load_libedit(void)
{
	void *library = dlopen("libedit.so.2", RTLD_NOW);
	if (!library)
		library = dlopen("libedit.so.0", RTLD_NOW);
	bool whole = library;
#define FIND(name) whole = whole && (edit.name = dlsym(library, #name));
	CALLS(FIND)
	return whole;
}

// Under sudo, HOME can be another user's. Nothing is made in, or read from, a directory of theirs.
static char *find_history_path(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	bool in_home = !state || *state != '/';
	const char *base = in_home ? home : state;
	char *path;
	if (!base || *base != '/' ||
	    asprintf(&path, "%s%s/lateattach/history", base, in_home ? "/.local/state" : "") < 0)
		return NULL;
	for (char *slash = path + strlen(base); slash; slash = strchr(slash + 1, '/')) {
		struct stat status;
		*slash = '\0';
		if (slash != path + strlen(base))
			mkdir(path, 0700);
		if (stat(path, &status) < 0 || status.st_uid != geteuid()) {
			free(path);
			return NULL;
		}
		*slash = '/';
	}
	return path;
}

// The file is read again first, since another shell may have added to it.
static void remember(struct editor *editor, const char *line)
{
	HistEvent event;
	if (editor->history_path && access(editor->history_path, R_OK | W_OK) == 0) {
		edit.history(editor->history, &event, H_CLEAR);
		edit.history(editor->history, &event, H_LOAD, editor->history_path);
	}
	if (!line)
		return;
	edit.history(editor->history, &event, H_ENTER, line);
	if (editor->history_path)
		edit.history(editor->history, &event, H_SAVE, editor->history_path);
}

static void list_choices(struct json_object *lines, const char *typed)
{
	size_t start = strlen(typed), listed = 0, used = LIST_WIDTH;
	while (start && !strchr(" .>*&([", typed[start - 1]))
		start--;
	FOR_EACH_JSON (line, lines) {
		if (listed++ >= MAX_LISTED)
			continue;
		const char *word = json_object_get_string(line) + start;
		used += strlen(word) + 2;
		fputs(used > LIST_WIDTH ? "\n" : "  ", stderr);
		used = used > LIST_WIDTH ? strlen(word) : used;
		print_escaped(stderr, word);
	}
	fputs(listed > MAX_LISTED ? "\nand more\n" : "\n", stderr);
}

static unsigned char on_tab(EditLine *line, int key)
{
	struct editor *editor;
	edit.el_get(line, EL_CLIENTDATA, &editor);
	const LineInfo *info = edit.el_line(line);
	AUTO_FREE char *typed = strndup(info->buffer, (size_t)(info->cursor - info->buffer));
	AUTO_JSON struct json_object *lines =
		typed ? editor->complete(editor->context, typed) : NULL;
	AUTO_FREE char *common = NULL;
	FOR_EACH_JSON (each, lines) {
		const char *text = json_object_get_string(each);
		size_t length = 0;
		if (strncmp(text, typed, strlen(typed)) != 0 ||
		    (!common && !(common = strdup(text))))
			return CC_ERROR;
		while (common[length] && common[length] == text[length])
			length++;
		common[length] = '\0';
	}
	if (!common)
		return CC_ERROR;
	if (common[strlen(typed)])
		return edit.el_insertstr(line, common + strlen(typed)) ? CC_ERROR : CC_REFRESH;
	if (json_count(lines) == 1)
		return CC_NORM;
	list_choices(lines, typed);
	return CC_REDISPLAY;
}

static volatile sig_atomic_t interrupted;

static unsigned char on_control_c(EditLine *line, int key)
{
	interrupted = true;
	return CC_EOF;
}

static const char *prompt(EditLine *line)
{
	return PROMPT;
}

// libedit never frees its copies of the two texts.
static void add_key(EditLine *line, const char *key, const char *name, const char *help,
		    unsigned char (*function)(EditLine *, int))
{
	OVERLOOKING_LEAKS(edit.el_set(line, EL_ADDFN, name, help, function));
	edit.el_set(line, EL_BIND, key, name, NULL);
}

struct editor *editor_create(editor_completer *complete, void *context)
{
	struct editor *editor = allocate(sizeof(*editor));
	*editor = (struct editor){ complete, context };
	if (!load_libedit()) {
		message("history and completion need libedit; install libedit2");
		return editor;
	}
	setlocale(LC_CTYPE, "");
	editor->line = edit.el_init("lateattach", stdin, stderr, stderr);
	editor->history = edit.history_init();
	if (!editor->line || !editor->history)
		message_out_of_memory();
	HistEvent event;
	edit.history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
	edit.history(editor->history, &event, H_SETUNIQUE, 1);
	editor->history_path = find_history_path();
	remember(editor, NULL);
	edit.el_set(editor->line, EL_CLIENTDATA, editor);
	edit.el_set(editor->line, EL_PROMPT, prompt);
	edit.el_set(editor->line, EL_EDITOR, "emacs");
	edit.el_set(editor->line, EL_SIGNAL, 1);
	edit.el_set(editor->line, EL_HIST, edit.history, editor->history);
	add_key(editor->line, "^I", "complete", "Complete a command or a name", on_tab);
	add_key(editor->line, "^C", "abandon", "Abandon the line", on_control_c);
	edit.el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
	edit.el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	edit.el_source(editor->line, NULL);
	return editor;
}

void editor_destroy(struct editor *editor)
{
	if (editor->line) {
		edit.el_end(editor->line);
		edit.history_end(editor->history);
	}
	free(editor->history_path);
	free(editor->text);
	free(editor);
}

static void on_interrupt(int number)
{
	interrupted = true;
}

// libedit would leave line mode only after its prompt, and it misses a signal that falls between
// two reads. So we leave it first, and make Ctrl-C a key. libedit undoes both when the line ends.
static void prepare_terminal(struct editor *editor)
{
	struct termios modes;
	edit.el_set(editor->line, EL_PREP_TERM, 1);
	if (tcgetattr(STDIN_FILENO, &modes) < 0 || modes.c_lflag & ICANON)
		return;
	modes.c_cc[VINTR] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

static bool read_text(struct editor *editor)
{
	if (!editor->line) {
		fputs(PROMPT, stderr);
		clearerr(stdin);
		return getline(&editor->text, &editor->text_size, stdin) >= 0;
	}
	prepare_terminal(editor);
	int count;
	const char *text = edit.el_gets(editor->line, &count);
	free(editor->text);
	editor->text = text ? strdup(text) : NULL;
	return editor->text;
}

const char *editor_read(struct editor *editor)
{
	struct sigaction usual;
	interrupted = false;
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, &usual);
	bool has_text = read_text(editor);
	sigaction(SIGINT, &usual, NULL);
	if (!has_text) {
		fputc('\n', stderr);
		return interrupted ? "" : NULL;
	}
	editor->text[strcspn(editor->text, "\r\n")] = '\0';
	if (editor->line && *editor->text)
		remember(editor, editor->text);
	return editor->text;
}
