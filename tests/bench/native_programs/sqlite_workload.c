// SPDX-License-Identifier: GPL-2.0-only
/* Fills a database in memory, then indexes, queries and changes it. */
#include <sqlite3.h>

#include "workloads.h"

static const char script[] =
	"CREATE TABLE item(id INTEGER PRIMARY KEY, owner INTEGER, size INTEGER, name TEXT);"
	"WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 1500)"
	"  INSERT INTO item SELECT n, n * 7919 % 61, n * 104729 % 1499, 'item' || (n * 613 % 1009)"
	"  FROM counter;"
	"CREATE INDEX item_by_name ON item(name);"
	"SELECT owner, count(*), max(size), min(name) FROM item GROUP BY owner;"
	"SELECT count(*), max(b.size) FROM item a JOIN item b ON b.name = a.name AND a.id < b.id;"
	"SELECT a.id, b.name FROM item a JOIN item b ON b.id = a.size ORDER BY 2, 1 LIMIT 50;"
	"SELECT count(*) FROM item WHERE name LIKE '%3_7%';"
	"UPDATE item SET name = name || 'x', size = size + owner WHERE id % 4 = 0;"
	"DELETE FROM item WHERE size % 3 = 0;"
	"SELECT count(*), count(DISTINCT name), max(size) FROM item;";

/* SQLite's own allocator works in here, so it is protected too, and stays below the limit. */
static unsigned long heap[1 << 20];

static void check(int status)
{
	if (status != SQLITE_OK)
		fail("sqlite", sqlite3_errstr(status));
}

static int mix_row(void *context, int columns, char **values, char **names)
{
	unsigned long *checksum = context;

	for (int i = 0; i < columns; i++)
		for (const char *letter = values[i]; letter && *letter; letter++)
			*checksum = mix(*checksum, *letter);
	return 0;
}

unsigned long run_sqlite(void)
{
	unsigned long checksum = 0;
	sqlite3 *database;

	check(sqlite3_config(SQLITE_CONFIG_HEAP, heap, (int)sizeof(heap), 32));
	check(sqlite3_open(":memory:", &database));
	check(sqlite3_exec(database, script, mix_row, &checksum, NULL));
	check(sqlite3_close(database));
	check(sqlite3_shutdown());
	return checksum;
}

static int no_randomness(sqlite3_vfs *system, int size, char *bytes)
{
	return 0;
}

/* A database in memory opens no file, but SQLite wants a file system to exist. */
int sqlite3_os_init(void)
{
	static sqlite3_vfs no_files = {
		.iVersion = 1,
		.szOsFile = sizeof(sqlite3_file),
		.mxPathname = 64,
		.zName = "none",
		.xRandomness = no_randomness,
	};

	return sqlite3_vfs_register(&no_files, 1);
}

int sqlite3_os_end(void)
{
	return SQLITE_OK;
}
