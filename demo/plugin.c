// A library that the demo's program loads and unloads.
__thread int plugin_calls;

void plugin_work(void);

void plugin_work(void)
{
	plugin_calls++;
}
