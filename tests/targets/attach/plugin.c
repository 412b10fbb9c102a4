// A library with thread-local storage. It needs no libc, so that a namespace for it costs little.
__thread char plugin_storage[40];

int plugin_constructed;

__attribute__((constructor)) static void construct(void)
{
	plugin_constructed++;
}
