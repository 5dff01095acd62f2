# shellcheck shell=bash
# What tools/vm boots: Debian's kernels, and a root for arm64. Unpacked, never installed.

declare -A KERNEL_SUITE=(["6.1"]=bookworm ["6.12"]=trixie ["7.x"]=trixie-backports)

# Whichever of these a kernel has as modules are kept, with what they depend on.
GUEST_MODULES=(crc32c_generic virtio_pci 9pnet_virtio 9p overlay loop ext4 xfs fuse quota_v2 virtio_net bridge veth)

# Beside the libraries of a sysroot.
ARM64_ROOT_PACKAGES=(
	bash dash coreutils findutils grep sed tar util-linux mount kmod busybox-static
	e2fsprogs xfsprogs bpftool
)

has_qemu() {
	have "qemu-system-$HOSTTYPE"
}

has_systemd() {
	[[ -x /lib/systemd/systemd ]]
}

# has_kernel SERIES [ARCH]: one that was fetched with other modules is fetched again.
has_kernel() {
	grep -qsxF "${GUEST_MODULES[*]}" "$CACHE/kernels/$1-${2:-$(host_arch)}/modules"
}

# The packages behind a metapackage. Newer kernels keep image and modules apart.
kernel_packages() {
	local name
	echo "$1"
	for name in $(apt-cache "${ARCHIVE[@]}" depends --important "$1" |
		sed -nE 's/^ *(Pre)?Depends: (linux-(image|binary|modules)-.*)/\2/p'); do
		kernel_packages "$name"
	done
}

# module_keep NAME FROM TO: decompressed, which is slow work for an emulated CPU.
module_keep() {
	local name=${1//-/_} file dependency
	file=$(find "$2" -name "${name//_/[-_]}.ko*" -print -quit)
	[[ $file && ! -e $3/$name.ko ]] || return 0
	xz -dcf "$file" >"$3/$name.ko"
	for dependency in $(modinfo -F depends "$3/$name.ko" | tr , ' '); do
		module_keep "$dependency" "$2" "$3"
	done
}

# fetch_kernel SERIES [ARCH]: leaves the kernel's image and its modules in the cache.
fetch_kernel() {
	local series=$1 arch=${2:-$(host_arch)} packages image release name modules
	local tree=$SCRATCH/tree out=$SCRATCH/kernel
	archive_open "${KERNEL_SUITE[$series]}" "$arch"
	mapfile -t packages < <(kernel_packages "linux-image-$arch" | sort -u)
	say "unpacking into $CACHE/kernels, from Debian's ${KERNEL_SUITE[$series]}: ${packages[*]}"
	mkdir "$tree"
	(cd "$tree" && apt_get "${ARCHIVE[@]}" download "${packages[@]}")
	archive_unpack "$tree"

	image=$(find "$tree" -type f -name 'vmlinuz*' -print -quit)
	release=$(find "$tree" -type d -regex '.*/lib/modules/[^/]*' -printf %f -quit)
	[[ $image && $release == "${series%.x}".* ]] ||
		die "Debian's ${KERNEL_SUITE[$series]} has the kernel '$release', not $series"
	modules=$out/root/lib/modules/$release
	mkdir -p "$modules"
	for name in "${GUEST_MODULES[@]}"; do
		module_keep "$name" "$tree" "$modules"
	done
	find "$tree" \( -name 'modules.builtin*' -o -name modules.order \) -exec cp -t "$modules" {} +
	logged depmod -b "$out/root" "$release"
	mv "$image" "$out/vmlinuz"
	echo "${GUEST_MODULES[*]}" >"$out/modules"
	rm -r "$tree"
	publish "$out" "$CACHE/kernels/$series-$arch"
}

arm64_root_packages() {
	sysroot_packages
	printf '%s\n' "${ARM64_ROOT_PACKAGES[@]}"
}

has_arm64_root() {
	root_has "$CACHE/arm64-root" < <(arm64_root_packages)
}

# The guest's root.
fetch_arm64_root() {
	local root=$SCRATCH/root packages
	mapfile -t packages < <(arm64_root_packages)
	archive_open "$SYSROOT_SUITE" arm64
	say "unpacking into $CACHE/arm64-root, from Debian's $SYSROOT_SUITE: ${packages[*]}"
	mkdir -p "$root"/{dev,proc,sys,run,tmp}
	archive_download "$root" "${packages[@]}"
	root_unpack "$root"
	publish "$root" "$CACHE/arm64-root"
}
