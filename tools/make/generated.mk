# The committed files that are generated: reference pages, the chart's schema and the plain manifest.

REFERENCE_PAGES := docs/configuration.md docs/metrics.md

.PHONY: docs docs-check

docs: $(REFERENCE_PAGES:%=$(BUILD)/%) ## write the tables of options and metrics into the manual
	$(Q)cp $^ docs/

docs-check: $(REFERENCE_PAGES:%=$(BUILD)/%)
	$(Q)for page in $(REFERENCE_PAGES); do diff -u $$page $(BUILD)/$$page || \
		{ echo "$$page is out of date; run 'make docs'" >&2; exit 1; }; done

$(BUILD)/docs/%.md: docs/%.md $(BUILD)/reference
	@mkdir -p $(@D)
	$(Q)$(BUILD)/reference update <$< >$@

$(BUILD)/reference: $(BUILD)/obj/tools/reference/main.o $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS)

CHART        := deploy/helm/nodetally
CHART_SCHEMA := $(CHART)/values.schema.json
MANIFEST     := deploy/nodetally.yaml

# The keys that the chart sets itself, from its other values.
CHART_OWN_KEYS := config daemonset enforce host-root kubeconfig lease-namespace listen node-name pin-dir
SCHEMA_WITH_KEYS = ([inputs | capture("^--(?<key>[^ ]+)").key] - ("$(CHART_OWN_KEYS)" / " ")) as $$keys \
	| $$schema[0] | .properties.config.properties = ($$keys | map({(.): {}}) | add)

.PHONY: manifest manifest-check

manifest: $(BUILD)/$(CHART_SCHEMA) $(BUILD)/$(MANIFEST) ## write the chart's schema and the plain manifest again
	$(Q)for file in $(CHART_SCHEMA) $(MANIFEST); do cp $(BUILD)/$$file $$file; done

manifest-check: $(BUILD)/$(CHART_SCHEMA) $(BUILD)/$(MANIFEST)
	$(Q)for file in $(CHART_SCHEMA) $(MANIFEST); do diff -u $$file $(BUILD)/$$file || \
		{ echo "$$file is out of date; run 'make manifest'" >&2; exit 1; }; done
	$(Q)[ "$$(grep -cxE '(v|appV)ersion: $(VERSION)' $(CHART)/Chart.yaml)" = 2 ] || \
		{ echo "$(CHART)/Chart.yaml is not at version $(VERSION)" >&2; exit 1; }
	$(Q)helm lint --quiet --strict $(CHART)

$(BUILD)/$(CHART_SCHEMA): $(CHART_SCHEMA) $(BUILD)/reference tools/make/generated.mk
	@mkdir -p $(@D)
	$(Q)$(BUILD)/reference flags run | jq -Rn --slurpfile schema $< '$(SCHEMA_WITH_KEYS)' >$@

$(BUILD)/$(MANIFEST): deploy/namespace.yaml $(wildcard $(CHART)/*.yaml $(CHART)/templates/*)
	@mkdir -p $(@D)
	$(Q)helm template nodetally $(CHART) --namespace nodetally >$@.rendered
	$(Q){ echo '# nodetally, observing only. Written by `make manifest` from the chart.'; cat $<; \
		grep -vE '^(# Source:|$$)|managed-by: Helm' $@.rendered; } >$@
