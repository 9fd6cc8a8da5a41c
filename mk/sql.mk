# Joins the install script from sql/install/, and the update script from sql/updates/. sql/README.md has the rules.

# These parts of the install script replace what they find, or touch only what is new, so the update runs them too.
SHARED_PARTS = $(addprefix sql/install/,00_schema.sql 01_existing.sql 14_enum_types.sql 14_exclusions.sql \
	14_history.sql 15_upkeep.sql 50_views.sql 53_recovery.sql 60_metrics.sql 70_guard.sql 80_dump.sql 90_privileges.sql)
SHARED_PARTS += $(addprefix sql/install/,14_queries.sql 35_query_functions.sql 51_query_views.sql)
UPDATE_PARTS = $(SHARED_PARTS) $(wildcard sql/updates/*.sql)

# Parts run in the order of their file names, whichever folder they are in.
in_order = $(foreach name,$(sort $(notdir $(filter %.sql,$1))),$(filter %/$(name),$1))
join_parts = printf '%s\n' '\echo Use "$1" to load this file. \quit' | cat - $(call in_order,$^) >$@

.PHONY: scripts
scripts: $(SQL_INSTALL) $(SQL_UPDATE)

# The folders are prerequisites so that removing a part joins the script again.
$(SQL_INSTALL): $(wildcard sql/install/*.sql) sql/install | build
	$(call join_parts,CREATE EXTENSION $(EXTENSION))

$(SQL_UPDATE): $(UPDATE_PARTS) sql/updates mk/sql.mk | build
	$(call join_parts,ALTER EXTENSION $(EXTENSION) UPDATE)
