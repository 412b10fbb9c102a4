// Uses the real PerfStubs, whose package has no header, in the ways that its macros do: they call
// it only if it has a tool, except to make the timer of a C++ scope. With TOOL it is such a tool
// too.
#include <math.h>
#include <string.h>

#include "target.h"

extern int perfstubs_initialized;
void ps_initialize_(void), ps_stop_current_(void);
void *ps_timer_create_(const char *name), *ps_create_counter_(const char *name);
void ps_timer_start_(void *timer), ps_timer_stop_(void *timer);
void ps_timer_start_fortran_(void **timer), ps_timer_stop_fortran_(void **timer);
void ps_start_string_(const char *name), ps_stop_string_(const char *name);
void ps_dynamic_phase_start_(const char *name, int i),
	ps_dynamic_phase_stop_(const char *name, int i);
void ps_sample_counter_(void *counter, double value);

#define IF_ON(call) (perfstubs_initialized == 1 ? (void)(call) : (void)0)

static int starts, stops;
static double sum;

#ifdef TOOL
void ps_tool_initialize(void)
{
}

void *ps_tool_timer_create(const char *name)
{
	return strdup(name);
}

void *ps_tool_create_counter(const char *name)
{
	return strdup(name);
}

void ps_tool_timer_start(void *timer)
{
	starts += *(char *)timer != '\0';
}

void ps_tool_timer_stop(void *timer)
{
	stops += *(char *)timer != '\0';
}

void ps_tool_sample_counter(void *counter, double value)
{
	sum += isfinite(value) ? value : 0;
}
#endif

static void run(int i)
{
	static void *scope, *step, *fortran, *residual;
	scope = scope ? scope : ps_timer_create_("scope");
	IF_ON(step = step ? step : ps_timer_create_("step"));
	IF_ON(fortran = fortran ? fortran : ps_timer_create_("fortran"));
	IF_ON(residual = residual ? residual : ps_create_counter_("residual"));
	IF_ON(ps_timer_start_(scope));
	IF_ON(ps_timer_start_(step));
	IF_ON(ps_timer_start_fortran_(&fortran));
	IF_ON(ps_timer_stop_(step)); // Timers need not nest.
	IF_ON(ps_timer_stop_fortran_(&fortran));
	IF_ON(ps_start_string_("text"));
	IF_ON(ps_start_string_("current"));
	IF_ON(ps_stop_current_());
	IF_ON(ps_stop_string_("text"));
	IF_ON(ps_dynamic_phase_start_("phase", i));
	IF_ON(ps_dynamic_phase_stop_("phase", i));
	IF_ON(ps_sample_counter_(residual, i ? 1.0 / i : NAN));
	IF_ON(ps_timer_stop_(scope));
}

// For each line it runs so many rounds, or else initialises PerfStubs.
int main(void)
{
	target_begin();
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		if (*line == 'i')
			ps_initialize_();
		for (int i = 0; i < strtol(line, NULL, 10); i++)
			run(i);
		printf("%d %d %d %g\n", perfstubs_initialized, starts, stops, sum);
	}
	return 0;
}
