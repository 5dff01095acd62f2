#include "fit/ports.h"

#include "kube/demand.h"

static void read_port(struct reader *reader, const json_t *json, bool host_network,
		      struct host_ports *ports)
{
	const char *ip = read_string(reader, json, "hostIP");
	const char *protocol = read_string(reader, json, "protocol");
	int64_t number = read_integer(reader, json, "hostPort", 0);

	if (!number && host_network)
		number = read_integer(reader, json, "containerPort", 0);
	if (number < 0 || number > UINT16_MAX)
		reader_fail(reader, json, "hostPort", "a port must be from 1 to 65535");
	else if (number)
		*ARENA_APPEND(reader->arena, ports->items, ports->count) = (struct host_port){
			.ip = arena_strdup(reader->arena, streq(ip, "0.0.0.0") ? "" : ip),
			.protocol = arena_strdup(reader->arena, *protocol ? protocol : "TCP"),
			.number = number,
		};
}

void host_ports_read(struct reader *reader, const json_t *spec, struct host_ports *ports)
{
	bool host_network = read_bool(reader, spec, "hostNetwork");
	json_t *container, *port;
	size_t i, j;

	for (int init = 1; init >= 0; init--) {
		json_t *containers =
			read_objects(reader, spec, init ? "initContainers" : "containers");

		json_array_foreach(containers, i, container) {
			json_t *list = read_objects(reader, container, "ports");

			if (read_container_role(reader, container, init) == CONTAINER_INIT)
				continue;
			json_array_foreach(list, j, port)
				read_port(reader, port, host_network, ports);
		}
	}
}

bool host_ports_conflict(const struct host_ports *taken, const struct host_port *wanted)
{
	for (size_t i = 0; i < taken->count; i++) {
		const struct host_port *port = &taken->items[i];

		if (port->number == wanted->number && streq(port->protocol, wanted->protocol) &&
		    (!*port->ip || !*wanted->ip || streq(port->ip, wanted->ip)))
			return true;
	}
	return false;
}
