// SPDX-License-Identifier: GPL-2.0-only
/*
 * The helper's answer. Anything but one of these two forms is nonsense:
 *
 *	krx-gate 1			krx-gate 1
 *	data-import NAME   (any number)	refuse RULE DETAIL
 *	pass
 */

#include <linux/bsearch.h>
#include <linux/errno.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/string.h>

#include "parts.h"

#define MAX_RULE_LEN	40
#define MAX_DETAIL_LEN	160

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char * const *)a, *(const char * const *)b);
}

/* Return the number of lines, or 0 unless all are whole and printable. */
static size_t count_lines(const char *text, size_t len)
{
	size_t lines = 0;

	if (!len || text[len - 1] != '\n')
		return 0;

	for (size_t i = 0; i < len; i++) {
		if (text[i] == '\n')
			lines++;
		else if (text[i] < ' ' || text[i] > '~')
			return 0;
	}
	return lines;
}

static int parse_refusal(struct krx_answer *answer, char *line)
{
	const char *rule;

	if (strcmp(strsep(&line, " "), "refuse") || !line)
		return -EPROTO;

	rule = strsep(&line, " ");
	if (!line || !*rule || strlen(rule) > MAX_RULE_LEN || strlen(line) > MAX_DETAIL_LEN)
		return -EPROTO;

	answer->rule = rule;
	answer->detail = line;
	return 0;
}

/* Fill in @answer from the @len bytes at @answer->text, which are cut up. */
int krx_parse_answer(struct krx_answer *answer, size_t len)
{
	size_t lines = count_lines(answer->text, len);
	char *rest = answer->text;

	if (lines < 2)
		return -EPROTO;

	rest[len - 1] = '\0';
	if (strcmp(strsep(&rest, "\n"), KRX_PROTOCOL))
		return -EPROTO;

	if (lines == 2)
		return strcmp(rest, "pass") ? parse_refusal(answer, rest) : 0;

	answer->data_imports = kvcalloc(lines - 2, sizeof(char *), GFP_KERNEL);
	if (!answer->data_imports)
		return -ENOMEM;

	while (answer->nr_data_imports < lines - 2) {
		char *name = strsep(&rest, "\n");

		if (strcmp(strsep(&name, " "), "data-import") || !name || !*name ||
		    strchr(name, ' '))
			return -EPROTO;
		answer->data_imports[answer->nr_data_imports++] = name;
	}
	sort(answer->data_imports, answer->nr_data_imports, sizeof(char *),
	     compare_names, NULL);

	return strcmp(rest, "pass") ? -EPROTO : 0;
}

bool krx_is_data_import(const struct krx_answer *answer, const char *name)
{
	return bsearch(&name, answer->data_imports, answer->nr_data_imports,
		       sizeof(char *), compare_names);
}

void krx_free_answer(struct krx_answer *answer)
{
	kvfree(answer->data_imports);
	kvfree(answer->text);
}
