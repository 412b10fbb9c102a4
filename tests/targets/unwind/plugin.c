// Its builds have the same code but for the size of a frame.
#ifndef FRAME_SIZE
#define FRAME_SIZE 1000
#endif

void call(void (*function)(void))
{
	char frame[FRAME_SIZE];
	function();
	__asm__ volatile("" : : "r"(frame));
}
