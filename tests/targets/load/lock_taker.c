// A library whose constructor takes a lock of lock_holder.c's.
void register_plugin(void);

__attribute__((constructor)) static void construct(void)
{
	register_plugin();
}
