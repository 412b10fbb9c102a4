#include "agent/wrap/special.h"

#include <stddef.h>

#include "agent/base/pattern.h"

// These keep registers that a call need not, or are called with the stack in another shape.
static const char never[] = "__tls_get_addr,mcount,_mcount,__fentry__,__morestack*,_dl_mcount_*";

static const char entry_only[] =
	// They look at who called them.
	"dlopen,dlmopen,dlsym,dlvsym,dl_iterate_phdr,__libc_dlopen_mode,_dl_sym,_dl_vsym,"
	"backtrace,_Unwind_RaiseException,_Unwind_Resume*,_Unwind_ForcedUnwind,_Unwind_Backtrace,"
	"__cyg_profile_func_*,"
	// They return twice, or on another stack.
	"setjmp,_setjmp,sigsetjmp,__sigsetjmp,vfork,__vfork,getcontext,swapcontext,"
	"_U*_getcontext,unw_getcontext,jump_fcontext,ontop_fcontext,_ITM_beginTransaction";

enum special special_of(const char *function)
{
	if (pattern_match_symbol(never, function, NULL))
		return SPECIAL_NEVER;
	return pattern_match_symbol(entry_only, function, NULL) ? SPECIAL_ENTRY_ONLY : SPECIAL_NOT;
}

bool special_is_named(const char *pattern, bool typed)
{
	char word[64];
	while (pattern) {
		pattern = pattern_take_word(pattern, word, sizeof(word));
		for (char *at = word; *at; at++)
			if (*at == '@')
				*at = '\0';
		if (pattern_match_symbol(word, word, NULL) == PATTERN_NAMES &&
		    special_of(word) >= (typed ? SPECIAL_ENTRY_ONLY : SPECIAL_NEVER))
			return true;
	}
	return false;
}
