# `make demo` shows the main job on throwaway servers. With KEEP=1 they stay up until Ctrl-C.

.PHONY: demo
demo:
	@scripts/install-packages.sh demo
	@echo "Building the extension, which takes some minutes the first time."
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@PYTHONPATH=test $(TEST_PYTHON) scripts/demo.py $(if $(KEEP),--keep)
