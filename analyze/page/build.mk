# page.c includes these as they are.
$(call objects,plain,analyze/page/page.c) $(call objects,sanitized,analyze/page/page.c): $(wildcard analyze/page/web/*)
