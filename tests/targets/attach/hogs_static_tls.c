// A library, or with AS_TOOL a tool, that needs SIZE bytes of static TLS.
#ifndef SIZE
#define SIZE 64
#endif

#ifdef AS_TOOL
#define touch latt_tool_init
#endif

static __thread __attribute__((tls_model("initial-exec"))) volatile char block[SIZE];

int touch(void);

int touch(void)
{
	return block[0];
}
