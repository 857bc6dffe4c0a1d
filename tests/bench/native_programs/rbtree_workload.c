// SPDX-License-Identifier: GPL-2.0-only
/* Fills a tree with random keys, looks each up, walks it and empties it. */
#include <linux/rbtree.h>

#include "workloads.h"

#define ITEMS 8192

static struct item {
	struct rb_node node;
	unsigned int key;
} items[ITEMS];

static unsigned int key_of(const struct rb_node *node)
{
	return rb_entry(node, struct item, node)->key;
}

static bool is_less(struct rb_node *a, const struct rb_node *b)
{
	return key_of(a) < key_of(b);
}

static int compare(const void *key, const struct rb_node *node)
{
	unsigned int wanted = *(const unsigned int *)key;

	if (wanted < key_of(node))
		return -1;
	return wanted > key_of(node);
}

unsigned long run_rbtree(void)
{
	struct rb_root tree = RB_ROOT;
	unsigned long state = 1, checksum = 0;

	for (int i = 0; i < ITEMS; i++) {
		items[i].key = next_random(&state);
		rb_add(&items[i].node, &tree, is_less);
	}
	for (int i = 0; i < ITEMS; i++)
		checksum = mix(checksum, key_of(rb_find(&items[i].key, &tree, compare)));
	for (struct rb_node *node = rb_first(&tree); node; node = rb_next(node))
		checksum = mix(checksum, key_of(node));
	for (int i = 0; i < ITEMS; i++) {
		checksum = mix(checksum, key_of(tree.rb_node));
		rb_erase(&items[i].node, &tree);
	}
	return checksum;
}
