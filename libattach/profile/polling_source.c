// Each thread is owed the time that has passed, or that it has used, and is paid when its stack is
// next seen. So a late or a failed look changes no total.
//
// A blocked thread is never stopped, and is not even unwound again until it has run.
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/profile/source.h"
#include "libattach/stacks/survey.h"

#define PATIENCE_NS (100 * NS_PER_MS)
#define AFTER_TRANSFER_NS NS_PER_S
#define FIRST_WATCH_NS (20 * NS_PER_MS)
#define CHILDREN_EVERY_NS (50 * NS_PER_MS)

// For the capture that has the same index.
struct account {
	int64_t seen_ns; // The time, or its CPU time, up to which it has been credited.
	int64_t owed_ns;
	bool is_open, is_asked;
	bool is_in_transfer; // When it was last seen.
	int64_t wary_until_ns;
	size_t depth;
	uint32_t *frames; // Its last stack.
};

struct watched {
	struct survey survey;
	struct latt_stacks result;
	struct pool pool;
	bool is_ready;
	struct space space;
	size_t count;
	struct account *accounts;
	bool is_new; // So its threads are older than our first look.
};

struct polling_source {
	struct source source;
	struct recording *recording;
	bool by_ptrace;
	size_t count;
	struct watched **each;
	size_t elder_count;
	pid_t *elders; // Children from before we came.
	int64_t last_round_ns, last_search_ns;
	int64_t unpaid_ns;
};

static void forget_libraries(struct watched *watched)
{
	modules_deinit(&watched->survey.modules);
	loader_deinit(&watched->survey.loader);
	watched->is_ready = false;
}

static void close_account(struct polling_source *polling, struct watched *watched, size_t index)
{
	free(watched->survey.captures[index].frames);
	if (index >= watched->count)
		return;
	const struct account *account = &watched->accounts[index];
	free(account->frames);
	polling->unpaid_ns += account->owed_ns;
	// No later look will make up for the rounds that we were too slow for.
	int64_t due_ns = account->seen_ns + polling->recording->period_ns;
	if (polling->recording->wall && account->is_open)
		polling->unpaid_ns += GREATER(clock_now_ns() - due_ns, 0);
}

static void watched_destroy(struct polling_source *polling, struct watched *watched)
{
	for (size_t i = 0; i < watched->survey.count; i++)
		close_account(polling, watched, i);
	free(watched->survey.captures);
	free(watched->accounts);
	forget_libraries(watched);
	in_place_deinit(&watched->survey);
	space_deinit(&watched->space);
	pool_deinit(&watched->pool);
	latt_process_close(watched->survey.process);
	free(watched);
}

static struct latt_error *watch(struct polling_source *polling, pid_t pid)
{
	struct latt_process *process;
	TRY(latt_process_open(pid, &process));
	struct watched *watched = calloc(1, sizeof(*watched));
	struct watched **slot = watched ? ARRAY_APPEND(polling->each, polling->count) : NULL;
	if (!slot) {
		free(watched);
		latt_process_close(process);
		return error_no_memory();
	}
	struct survey *survey = &watched->survey;
	survey->process = process;
	survey->pool = &watched->pool;
	survey->result = &watched->result;
	survey->perf_is_forbidden = polling->by_ptrace;
	watched->is_new = true;
	space_init(&watched->space, &polling->recording->images, process);
	*slot = watched;
	return NULL;
}

static bool is_known(const struct polling_source *polling, pid_t pid)
{
	FOR_EACH (watched, polling->each, polling->count)
		if ((*watched)->survey.process->pid == pid)
			return true;
	return array_has_int(polling->elders, polling->elder_count, pid);
}

static void watch_children(struct polling_source *polling)
{
	for (size_t i = 0; i < polling->count; i++) {
		size_t count = 0;
		AUTO_FREE pid_t *pids =
			tasks_list_children(polling->each[i]->survey.process, &count);
		FOR_EACH (pid, pids, count)
			if (!is_known(polling, *pid))
				latt_error_destroy(watch(polling, *pid));
	}
}

static struct latt_error *keep_up_with_libraries(struct watched *watched)
{
	struct survey *survey = &watched->survey;
	struct latt_process *process = survey->process;
	if (watched->is_ready &&
	    process_image_is_there(process->memory, process->program_headers) &&
	    (!survey->loader.layout.r_debug || loader_is_unchanged(&survey->loader)))
		return NULL;
	forget_libraries(watched);
	TRY(loader_init(&survey->loader, process));
	TRY(modules_init(&survey->modules, &survey->loader));
	survey->modules.use_debug_files = survey->unwinder.guesses = true;
	TRY(unwinder_init(&survey->unwinder, &survey->modules, process->program_headers));
	space_read_maps(&watched->space);
	watched->is_ready = space_prepare(&watched->space);
	return NULL;
}

// -1 if it has gone.
static int64_t cpu_time_ns(const struct latt_process *process, pid_t tid)
{
	char text[96];
	return file_read_at(process->task_directory, text, sizeof(text), "%d/schedstat", tid) > 0
		       ? strtol(text, NULL, 10)
		       : -1;
}

static void credit(const struct polling_source *polling, const struct watched *watched,
		   struct account *account, int64_t reading_ns)
{
	// A new thread was born at some time since the last round.
	if (!account->is_open && polling->recording->wall)
		account->seen_ns = polling->last_round_ns;
	else if (!account->is_open)
		account->seen_ns = watched->is_new ? reading_ns : 0;
	account->is_open = true;
	account->owed_ns += GREATER(reading_ns - account->seen_ns, 0);
	account->seen_ns = reading_ns;
}

static void look(struct survey *survey, struct capture *capture, bool wall)
{
	*capture = (struct capture){ capture->tid, .frames = capture->frames,
				     .wary_until_ns = capture->wary_until_ns };
	capture_in_place(survey, capture, false);
	if (capture->progress == CAPTURE_PARTIAL && wall)
		capture_in_place(survey, capture, true);
	if (capture->progress == CAPTURE_PARTIAL)
		capture->progress = CAPTURE_DONE;
	capture->tried_hard = false;
}

// A thread that has been woken in the middle of a transfer looks like any that runs, and a stop
// would cut that short. We stop threads again and again, so we stay wary for longer than `stacks`.
static void keep_watch(const struct survey *survey, struct capture *capture,
		       struct account *account, bool has_run, int64_t now_ns)
{
	if (!account->wary_until_ns)
		account->wary_until_ns = now_ns + FIRST_WATCH_NS;
	if (account->is_in_transfer)
		account->wary_until_ns = now_ns + AFTER_TRANSFER_NS;
	struct activity activity;
	if (has_run && activity_read(survey->process, capture->tid, &activity))
		account->is_in_transfer = activity.cost == COST_HARM;
	capture->wary_until_ns = GREATER(capture->wary_until_ns, account->wary_until_ns);
}

// Leaves a thread that is running as CAPTURE_MOVING.
static void visit(struct polling_source *polling, struct watched *watched, size_t index,
		  int64_t now_ns)
{
	struct survey *survey = &watched->survey;
	struct capture *capture = &survey->captures[index];
	struct account *account = &watched->accounts[index];
	bool wall = polling->recording->wall;
	int64_t reading_ns = wall ? now_ns : cpu_time_ns(survey->process, capture->tid);
	capture->progress = reading_ns < 0 ? CAPTURE_GONE : CAPTURE_DONE;
	bool has_run = !account->is_open || reading_ns != account->seen_ns;
	credit(polling, watched, account, reading_ns);
	if (wall)
		account->is_asked =
			!capture->run_mark ||
			capture->run_mark != task_run_mark(survey->process, capture->tid);
	else
		account->is_asked = account->owed_ns &&
				    task_read_stat(survey->process, capture->tid, &capture->stat) &&
				    capture->stat.state == 'R';
	if (account->is_asked)
		look(survey, capture, wall);
	if (survey->perf_is_forbidden)
		keep_watch(survey, capture, account, wall ? account->is_asked : has_run, now_ns);
}

static void pay(struct recording *recording, struct watched *watched, size_t index,
		const char *process_name)
{
	struct capture *capture = &watched->survey.captures[index];
	struct account *account = &watched->accounts[index];
	if (capture->unstoppable && capture->obstacle)
		profile_add_note(recording->profile, capture->obstacle);
	capture->obstacle = NULL; // It is in this round's pool.
	// A main thread that has exited, or a worker of the kernel's, has no stack to see.
	if (capture->progress == CAPTURE_DONE && account->is_asked && !capture->count)
		account->owed_ns = 0;
	bool is_fresh = account->is_asked && capture->count &&
			(recording->wall || !capture->activity.blocked);
	if (account->is_asked)
		account->depth = 0;
	if (is_fresh) {
		size_t depth = recording_name_stack(recording, &watched->space, capture->frames,
						    capture->count, capture->end);
		free(account->frames);
		account->frames = calloc(depth + 1, sizeof(uint32_t));
		account->depth = account->frames ? depth : 0;
		if (account->frames)
			memcpy(account->frames, recording->frames, depth * sizeof(uint32_t));
	}
	if (!account->depth || !account->owed_ns || (!is_fresh && !recording->wall))
		return;
	recording_add(recording, account->frames, account->depth, process_name, capture->stat.name,
		      account->owed_ns);
	account->owed_ns = 0;
}

static void drop_departed(struct polling_source *polling, struct watched *watched)
{
	struct survey *survey = &watched->survey;
	size_t kept = 0;
	for (size_t i = 0; i < survey->count; i++) {
		if (survey->captures[i].progress == CAPTURE_GONE) {
			close_account(polling, watched, i);
		} else {
			survey->captures[kept] = survey->captures[i];
			watched->accounts[kept++] = watched->accounts[i];
		}
	}
	survey->count = watched->count = kept;
}

static struct latt_error *sample_process(struct polling_source *polling, struct watched *watched,
					 int64_t now_ns)
{
	struct survey *survey = &watched->survey;
	TRY(keep_up_with_libraries(watched));
	TRY(survey_list_threads(survey));
	while (watched->count < survey->count)
		if (!ARRAY_APPEND(watched->accounts, watched->count))
			return error_no_memory();
	for (size_t i = 0; i < survey->count; i++)
		visit(polling, watched, i, now_ns);
	watched->is_new = false;
	survey->deadline_ns = clock_now_ns() + PATIENCE_NS;
	capture_by_sampling(survey);
	struct latt_error *error = survey->perf_is_forbidden ? capture_by_stopping(survey) : NULL;
	struct task_stat leader = { 0 };
	task_read_stat(survey->process, survey->process->pid, &leader);
	for (size_t i = 0; i < survey->count; i++)
		pay(polling->recording, watched, i, leader.name);
	drop_departed(polling, watched);
	pool_deinit(&watched->pool);
	return error;
}

static void count_unpaid(struct polling_source *polling)
{
	int64_t period_ns = polling->recording->period_ns;
	profile_add_lost(polling->recording->profile, polling->unpaid_ns / period_ns);
	polling->unpaid_ns %= period_ns;
}

static int64_t collect(struct source *source)
{
	struct polling_source *polling = (struct polling_source *)source;
	int64_t start_ns = clock_now_ns();
	if (start_ns - polling->last_search_ns > CHILDREN_EVERY_NS) {
		watch_children(polling);
		polling->last_search_ns = start_ns;
	}
	size_t kept = 0;
	FOR_EACH (watched, polling->each, polling->count) {
		struct latt_error *error = sample_process(polling, *watched, start_ns);
		bool has_exited = process_has_exited((*watched)->survey.process);
		if (error && latt_error_code(error) != LATT_ERROR_NO_PROCESS && !has_exited)
			profile_add_note(polling->recording->profile, latt_error_message(error));
		latt_error_destroy(error);
		if (has_exited)
			watched_destroy(polling, *watched);
		else
			polling->each[kept++] = *watched;
	}
	polling->count = kept;
	polling->last_round_ns = start_ns;
	count_unpaid(polling);
	// With very many threads the rounds become fewer, rather than take a whole CPU.
	int64_t busy_ns = clock_now_ns() - start_ns;
	return GREATER(polling->recording->period_ns - busy_ns, LESSER(busy_ns, PATIENCE_NS));
}

static void finish(struct source *source)
{
	struct polling_source *polling = (struct polling_source *)source;
	FOR_EACH (watched, polling->each, polling->count)
		watched_destroy(polling, *watched);
	count_unpaid(polling);
	free(polling->each);
	free(polling->elders);
	free(polling);
}

struct latt_error *polling_source_create(struct recording *recording, bool by_ptrace,
					 struct source **ret)
{
	struct polling_source *polling = malloc(sizeof(*polling));
	if (!polling)
		return error_no_memory();
	*polling = (struct polling_source){ { collect, finish }, recording, by_ptrace };
	polling->elders = tasks_list_children(recording->process, &polling->elder_count);
	struct latt_error *error = watch(polling, recording->process->pid);
	if (!error)
		error = keep_up_with_libraries(polling->each[0]);
	if (error) {
		finish(&polling->source);
		return error;
	}
	polling->last_round_ns = clock_now_ns();
	*ret = &polling->source;
	return NULL;
}
