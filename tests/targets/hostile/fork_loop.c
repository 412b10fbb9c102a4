// Forks without pause. It never loads while it forks, so each child may use the heap and the
// loader, and does.
#include <unistd.h>

#include "hostile/hostile.h"

#define CHILDREN 2

void hostile_begin(void)
{
}

void hostile_step(void)
{
	pid_t children[CHILDREN];
	for (int i = 0; i < CHILDREN; i++) {
		children[i] = fork_bound();
		if (!children[i]) {
			use_plugin();
			_exit(0);
		}
	}
	for (int i = 0; i < CHILDREN; i++)
		expect_clean_exit(children[i]);
}
