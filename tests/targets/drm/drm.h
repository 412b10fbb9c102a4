// <linux/kfd_ioctl.h> includes this, which Debian has only under libdrm's name.
#include <libdrm/drm.h>
