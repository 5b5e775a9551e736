package wire

import (
	"maps"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// dataCompat marks data that has been put under "value", as the official SDKs
// do, since 0.3 carries only objects.
const dataCompat = "data_part_compat"

// WrapData returns a part's data and metadata as 0.3 carries them.
func WrapData(v any, metadata map[string]any) (object any, marked map[string]any) {
	raw, isRaw := v.(jsonval.Raw)
	if _, isMap := v.(map[string]any); isMap || isRaw && raw.IsObject() {
		return v, metadata
	}
	marked = map[string]any{dataCompat: true}
	maps.Copy(marked, metadata)
	return map[string]any{"value": v}, marked
}

// UnwrapData undoes WrapData, and removes its mark from metadata.
func UnwrapData(v any, metadata map[string]any) any {
	if metadata[dataCompat] != true {
		return v
	}
	if outer := jsonval.Members(v); outer != nil {
		delete(metadata, dataCompat)
		return outer["value"]
	}
	return v
}
