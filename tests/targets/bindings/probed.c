// A library with SDT probe points, whose constructor counts as two listeners to one of them.
#define _SDT_HAS_SEMAPHORES 1 // NOLINT: it is <sys/sdt.h>'s name.
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"), visibility("hidden"))) unsigned short
SEMAPHORE shop_sale_semaphore;
SEMAPHORE shop_closing_semaphore;

__attribute__((constructor)) static void listen_twice(void)
{
	shop_sale_semaphore = 2;
}

void sell(int price, const char *item) __asm__("_ZN4shop4sellEiPKc");
void sell(int price, const char *item)
{
	STAP_PROBE2(shop, sale, price, item);
	STAP_PROBE(shop, closing);
}
