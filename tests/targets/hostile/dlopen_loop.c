// Loads and unloads a library without pause.
#include "hostile/hostile.h"

void hostile_begin(void)
{
}

void hostile_step(void)
{
	use_plugin();
}
