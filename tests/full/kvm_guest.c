// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run a real-mode guest under KVM, and print what it writes. Its arithmetic is
 * on device memory, so KVM has to emulate those instructions.
 */

#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
	MEMORY_SIZE = 0x1000,
	DEVICE_VALUE = 2
};

extern const char guest_start[], guest_end[];

/* The loop lasts long enough for the host's interrupts to land in it. */
asm(".pushsection .rodata; .code16\n"
    "guest_start: mov $40, %ax\n"
    "add 0x8000, %ax; out %ax, $0x10\n"
    "setnz 0x8000\n"
    "divb 0x8000; out %ax, $0x10\n"
    "mov $50000000, %ecx; 1: dec %ecx; jnz 1b\n"
    "hlt\n"
    "guest_end: .code64; .popsection");

static int request(int descriptor, unsigned long number, void *argument)
{
	int result = ioctl(descriptor, number, argument);

	if (result < 0)
		err(1, "ioctl %#lx", number);
	return result;
}

static void *map(size_t size, int flags, int descriptor)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);

	if (address == MAP_FAILED)
		err(1, "mmap");
	return address;
}

static int create_cpu(int kvm)
{
	void *memory = map(MEMORY_SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct kvm_userspace_memory_region region = { .memory_size = MEMORY_SIZE,
						      .userspace_addr = (uintptr_t)memory };
	struct kvm_regs registers = { .rflags = 2 };
	struct kvm_sregs segments;
	int machine = request(kvm, KVM_CREATE_VM, NULL);
	int cpu = request(machine, KVM_CREATE_VCPU, NULL);

	memcpy(memory, guest_start, (uintptr_t)guest_end - (uintptr_t)guest_start);
	request(machine, KVM_SET_USER_MEMORY_REGION, &region);
	request(cpu, KVM_GET_SREGS, &segments);
	segments.cs.base = 0;
	segments.cs.selector = 0;
	request(cpu, KVM_SET_SREGS, &segments);
	request(cpu, KVM_SET_REGS, &registers);
	return cpu;
}

int main(void)
{
	int kvm = open("/dev/kvm", O_RDWR);

	if (kvm < 0)
		err(1, "/dev/kvm");

	int cpu = create_cpu(kvm);
	struct kvm_run *run = map(request(kvm, KVM_GET_VCPU_MMAP_SIZE, NULL), MAP_SHARED, cpu);
	const uint64_t device_value = DEVICE_VALUE;

	for (;;) {
		request(cpu, KVM_RUN, NULL);
		switch (run->exit_reason) {
		case KVM_EXIT_IO:
			printf("out %u\n", ((uint8_t *)run)[run->io.data_offset]);
			break;
		case KVM_EXIT_MMIO:
			if (run->mmio.is_write)
				printf("store %u\n", run->mmio.data[0]);
			else
				memcpy(run->mmio.data, &device_value, sizeof(device_value));
			break;
		case KVM_EXIT_HLT:
			return 0;
		default:
			errx(1, "the guest left for reason %u", run->exit_reason);
		}
	}
}
