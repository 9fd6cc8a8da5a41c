# `make dist` packs the last commit for PGXN, and `make deb` this build for Debian, both into build/.
# `make test-packages` makes both in a clone, and runs the main job from each.

.PHONY: dist deb test-packages

dist: | build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=build/$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	@scripts/install-packages.sh deb
	@$(MAKE) $(SUBMAKE_FLAGS) all
	rm -rf build/deb
	@$(MAKE) $(SUBMAKE_FLAGS) install DESTDIR=$(CURDIR)/build/deb/root
	scripts/pack-deb.sh build/deb $(EXTVERSION)

test-packages:
	@scripts/install-packages.sh test dist deb
	$(PYTEST) --servers=mariadb test/packages
