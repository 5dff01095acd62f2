#include "kernel/cap_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/map_fds.h"

static const char *const map_names[CAP_MAPS] = { "nt_caps", "nt_refusals", "nt_cap_control" };

static volatile struct nt_cap_control *control_map(int fd)
{
	void *memory = map_info(fd).value_size == sizeof(struct nt_cap_control)
			       ? mmap(NULL, sizeof(struct nt_cap_control), PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0)
			       : MAP_FAILED;

	return memory == MAP_FAILED ? NULL : memory;
}

static void maps_drop(struct cap_maps *maps)
{
	if (maps->control)
		munmap((void *)TAKE(maps->control), sizeof(struct nt_cap_control));
	for (enum cap_map_id id = 0; id < CAP_MAPS; id++)
		close_fd(&maps->fd[id]);
}

void cap_maps_close(struct cap_maps *maps)
{
	if (maps->control)
		maps_drop(maps);
}

void cap_maps_resume(struct cap_maps *maps, const struct pins *pins,
		     const struct bpf_object *object)
{
	bool fit = true;

	for (enum cap_map_id id = 0; id < CAP_MAPS; id++) {
		const struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[id]);

		maps->fd[id] = pins_get(pins, map_names[id]);
		fit &= map_info(maps->fd[id]).value_size == bpf_map__value_size(map);
	}
	maps->control = fit ? control_map(maps->fd[CAP_MAP_CONTROL]) : NULL;
	if (!maps->control || maps->control->version != NT_CAPS_VERSION)
		maps_drop(maps);
}

int cap_maps_lend(const struct cap_maps *maps, struct bpf_object *object)
{
	int r = 0;

	for (enum cap_map_id id = 0; id < CAP_MAPS && maps->control && r == 0; id++)
		r = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, map_names[id]),
				      maps->fd[id]);
	return r;
}

int cap_maps_adopt(struct cap_maps *maps, const struct pins *pins, const struct bpf_object *object)
{
	int r = 0;

	if (maps->control)
		return 0;
	cap_maps_unpin(pins);
	for (enum cap_map_id id = 0; id < CAP_MAPS; id++)
		maps->fd[id] = fcntl(bpf_object__find_map_fd_by_name(object, map_names[id]),
				     F_DUPFD_CLOEXEC, 0);
	maps->control = control_map(maps->fd[CAP_MAP_CONTROL]);
	if (maps->control)
		maps->control->version = NT_CAPS_VERSION;
	else
		r = -ENOMEM;
	for (enum cap_map_id id = 0; id < CAP_MAPS && r == 0; id++)
		r = pins_put(pins, map_names[id], maps->fd[id]);
	if (r < 0)
		maps_drop(maps);
	return r;
}

bool cap_maps_in_force(const struct pins *pins)
{
	AUTO(close_fd) int fd = pins_get(pins, map_names[CAP_MAP_CONTROL]);
	volatile struct nt_cap_control *control = control_map(fd);
	bool in_force = control && control->version == NT_CAPS_VERSION && control->count &&
			control->deadline_ns / NS_PER_MS > clock_now_ms();

	if (control)
		munmap((void *)control, sizeof(*control));
	return in_force;
}

void cap_maps_lapse(const struct pins *pins)
{
	AUTO(close_fd) int fd = pins_get(pins, map_names[CAP_MAP_CONTROL]);
	volatile struct nt_cap_control *control = control_map(fd);

	if (!control)
		return;
	if (control->version == NT_CAPS_VERSION)
		control->deadline_ns = 0;
	munmap((void *)control, sizeof(*control));
}

void cap_maps_unpin(const struct pins *pins)
{
	cap_maps_lapse(pins);
	for (int id = CAP_MAPS - 1; id >= 0 && pins->path; id--)
		pins_remove(pins, map_names[id]);
}
