// Stands in for libgcc_s.so.1, which pthread_exit and pthread_cancel load: the host's does not run
// on an older glibc. Told that the stack has ended, glibc jumps straight to the thread's exit.
#include <stdlib.h>
#include <unwind.h>

_Unwind_Reason_Code _Unwind_ForcedUnwind(struct _Unwind_Exception *exception, _Unwind_Stop_Fn stop,
					 void *argument)
{
	return stop(1, _UA_FORCE_UNWIND | _UA_END_OF_STACK, 0, exception, NULL, argument);
}

_Unwind_Word _Unwind_GetCFA(struct _Unwind_Context *context)
{
	return 0;
}

void _Unwind_Resume(struct _Unwind_Exception *exception)
{
	abort();
}

void __gcc_personality_v0(void);

void __gcc_personality_v0(void)
{
	abort();
}

// glibc 2.34 insists on these as well.
_Unwind_Reason_Code _Unwind_Backtrace(_Unwind_Trace_Fn trace, void *argument)
{
	return _URC_END_OF_STACK;
}

_Unwind_Ptr _Unwind_GetIP(struct _Unwind_Context *context)
{
	return 0;
}
