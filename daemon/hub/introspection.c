#include "daemon/hub/introspection.h"

#include <lateattach/lateattach.h>
#include <string.h>

#include "daemon/service/table.h"
#include "libattach/base/scope.h"
#include "proto/varlink.h"

static const char own_description[] =
	"# What every Varlink service has, to describe itself.\n"
	"interface " VARLINK_SERVICE "\n\n"
	"method GetInfo() -> (vendor: string, product: string, version: string, url: string, "
	"interfaces: []string)\n\n"
	"method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
	"error InterfaceNotFound(interface: string)\n"
	"error MethodNotFound(method: string)\n"
	"error InvalidParameter(parameter: string)\n"
	"error ExpectedMore()\n";

struct json_object *introspection_info(void)
{
	struct json_object *reply = json_object_new_object();
	json_add(reply, "vendor", json_text("lateattach"));
	json_add(reply, "product", json_text("lateattachd"));
	json_add(reply, "version", json_text(latt_version()));
	json_add(reply, "url", json_text("man:lateattachd(8)"));
	struct json_object *interfaces = json_add(reply, "interfaces", json_object_new_array());
	json_object_array_add(interfaces, json_text(VARLINK_SERVICE));
	json_object_array_add(interfaces, json_text(VARLINK_INTERFACE));
	return reply;
}

struct json_object *introspection_describe(const char *interface)
{
	AUTO_FREE char *ours = strcmp(interface, VARLINK_INTERFACE) ? NULL : method_describe_all();
	if (!ours && strcmp(interface, VARLINK_SERVICE) != 0)
		return NULL;
	struct json_object *reply = json_object_new_object();
	json_add(reply, "description", json_text(ours ? ours : own_description));
	return reply;
}
