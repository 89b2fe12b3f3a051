version: v2
plugins:
  - local: protoc-gen-es
    out: gen
    # Node.js runs TypeScript by removing its types, so it needs `.ts` imports and no `enum`.
    opt: [target=ts, import_extension=ts, erasable_syntax=true]
