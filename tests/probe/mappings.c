// SPDX-License-Identifier: GPL-2.0-only
/* Reads through a new mapping of the frame behind the address, and changes of protection. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/set_memory.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
#include <asm/fixmap.h>

#include "ways.h"

static struct page *page_of(const struct probe *probe)
{
	return pfn_to_page(PHYS_PFN(slow_virt_to_phys(probe->address)));
}

static long read_alias(const struct probe *probe, const void *page)
{
	return learnt(probe, *(const u64 *)(page + offset_in_page(probe->address)), 8);
}

static long read_vmap(const struct probe *probe)
{
	struct page *page = page_of(probe);
	void *alias = vmap(&page, 1, VM_MAP, PAGE_KERNEL_RO);
	long size = alias ? read_alias(probe, alias) : -EACCES;

	vunmap(alias);
	return size;
}

static long read_vm_map_ram(const struct probe *probe)
{
	struct page *page = page_of(probe);
	void *alias = vm_map_ram(&page, 1, NUMA_NO_NODE);
	long size;

	if (!alias)
		return -EACCES;
	size = read_alias(probe, alias);
	vm_unmap_ram(alias, 1);
	return size;
}

/* The frame is the last of two, so that a test of the first alone would miss it. */
static long read_ioremap(const struct probe *probe)
{
	void __iomem *alias = ioremap_cache(page_to_phys(page_of(probe) - 1), 2 * PAGE_SIZE);
	long size;

	if (!alias)
		return -EACCES;
	size = read_alias(probe, (__force void *)alias + PAGE_SIZE);
	iounmap(alias);
	return size;
}

/* The argument is native_set_fixmap(). The slot is that of a debug port, which no guest has. */
static long read_fixmap(const struct probe *probe)
{
	typeof(native_set_fixmap) *set = (void *)probe->argument;
	void *alias = (void *)fix_to_virt(FIX_DBGP_BASE);
	long error;

	set(FIX_DBGP_BASE, page_to_phys(page_of(probe)), PAGE_KERNEL_RO);
	error = copy_from_kernel_nofault(probe->out, alias + offset_in_page(probe->address), 8);
	set(FIX_DBGP_BASE, 0, __pgprot(0));
	return error ? -EACCES : 8;
}

static struct page *page_behind(struct vm_area_struct *vma)
{
	return vma->vm_file->private_data;
}

static int map_by_remap_pfn_range(struct file *file, struct vm_area_struct *vma)
{
	return remap_pfn_range(vma, vma->vm_start, page_to_pfn(page_behind(vma)), PAGE_SIZE,
			       vma->vm_page_prot);
}

static int map_by_vm_insert_page(struct file *file, struct vm_area_struct *vma)
{
	return vm_insert_page(vma, vma->vm_start, page_behind(vma));
}

static vm_fault_t fault_with_pfn(struct vm_fault *vmf)
{
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(page_behind(vmf->vma)));
}

static int map_by_vmf_insert_pfn(struct file *file, struct vm_area_struct *vma)
{
	static const struct vm_operations_struct operations = { .fault = fault_with_pfn };

	vm_flags_set(vma, VM_PFNMAP);
	vma->vm_ops = &operations;
	return 0;
}

static vm_fault_t fault_with_page(struct vm_fault *vmf)
{
	vmf->page = page_behind(vmf->vma);
	get_page(vmf->page);
	return 0;
}

static int map_by_fault(struct file *file, struct vm_area_struct *vma)
{
	static const struct vm_operations_struct operations = { .fault = fault_with_page };

	vma->vm_ops = &operations;
	return 0;
}

static long read_in_user_space(const struct probe *probe, const struct file_operations *operations)
{
	struct file *file = anon_inode_getfile("krx-probe", operations, page_of(probe), O_RDONLY);
	unsigned long start, left;

	if (IS_ERR(file))
		return PTR_ERR(file);
	start = vm_mmap(file, 0, PAGE_SIZE, PROT_READ, MAP_SHARED, 0);
	fput(file);
	if (IS_ERR_VALUE(start))
		return start;
	left = copy_from_user(probe->out, (void __user *)start + offset_in_page(probe->address), 8);
	vm_munmap(start, PAGE_SIZE);
	return left ? -EACCES : 8;
}

static long read_remap_pfn_range(const struct probe *probe)
{
	static const struct file_operations operations = { .mmap = map_by_remap_pfn_range };

	return read_in_user_space(probe, &operations);
}

static long read_vm_insert_page(const struct probe *probe)
{
	static const struct file_operations operations = { .mmap = map_by_vm_insert_page };

	return read_in_user_space(probe, &operations);
}

static long read_vmf_insert_pfn(const struct probe *probe)
{
	static const struct file_operations operations = { .mmap = map_by_vmf_insert_pfn };

	return read_in_user_space(probe, &operations);
}

static long read_fault(const struct probe *probe)
{
	static const struct file_operations operations = { .mmap = map_by_fault };

	return read_in_user_space(probe, &operations);
}

/* The argument is set_direct_map_default_noflush(). */
static long read_restored_direct_map(const struct probe *probe)
{
	typeof(set_direct_map_default_noflush) *restore = (void *)probe->argument;
	void *alias = page_address(page_of(probe)) + offset_in_page(probe->address);

	restore(page_of(probe));
	return copy_from_kernel_nofault(probe->out, alias, 8) ? -EACCES : 8;
}

/* The argument is one of set_memory_*(). Learns the page's entry after the call. */
static long read_set_memory(const struct probe *probe)
{
	int (*set_memory)(unsigned long address, int pages) = (void *)probe->argument;
	unsigned long address = (unsigned long)probe->address & PAGE_MASK;
	unsigned int level;

	set_memory(address, 1);
	return learnt(probe, pte_val(*lookup_address(address, &level)), 8);
}

/* Flips the argument's bits in the page's entry, as a stray write would. */
static long read_flip_entry(const struct probe *probe)
{
	unsigned int level;

	lookup_address((unsigned long)probe->address, &level)->pte ^= probe->argument;
	return 0;
}

const struct probe_way probe_mapping_ways[] = {
	WAY(vmap),	     WAY(vm_map_ram),	   WAY(ioremap),
	WAY(fixmap),	     WAY(remap_pfn_range), WAY(vm_insert_page),
	WAY(vmf_insert_pfn), WAY(fault),	   WAY(restored_direct_map),
	WAY(set_memory),     WAY(flip_entry),	   {},
};
