package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/hudi/avroschema"
)

// The helpers below spell Avro schemas as Hudi's generated classes expect
// them. Without the avro.java.string annotations, Java would decode strings
// as Utf8 and fail to cast them.

type object = map[string]any

var avroString = object{"type": "string", "avro.java.string": "String"}

func arrayOf(items any) object { return object{"type": "array", "items": items} }

func mapOf(values any) object {
	return object{"type": "map", "values": values, "avro.java.string": "String"}
}

func recordOf(name string, fields ...object) object {
	return object{"type": "record", "name": name, "namespace": "org.apache.hudi.avro.model", "fields": fields}
}

func required(name string, typ any) object { return object{"name": name, "type": typ} }

func optional(name string, typ any) object {
	return object{"name": name, "type": []any{"null", typ}, "default": nil}
}

var versionField = object{"name": "version", "type": []any{"int", "null"}, "default": 1}

// versioned holds versionField for the records that have only version 1.
type versioned struct {
	Version int32 `json:"-" avro:"version"`
}

// notNull is for the optional maps that Java dereferences without a check.
func notNull[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

func schemaText(record object) string {
	text, _ := json.Marshal(record) // a schema holds only strings, numbers, lists and maps
	return string(text)
}

// encoder gives the function that writes one record as an Avro container.
func encoder(record object) func(any) ([]byte, error) {
	text := schemaText(record)
	parse := sync.OnceValues(func() (*avro.Schema, error) { return avro.Parse(text) })
	return func(v any) ([]byte, error) {
		schema, err := parse()
		if err != nil {
			return nil, err
		}
		var buf bytes.Buffer
		w, err := ocf.NewWriter(&buf, schema, ocf.WithSchema(text))
		if err != nil {
			return nil, err
		}
		if err := w.Encode(v); err != nil {
			return nil, fmt.Errorf("encode %s: %w", record["name"], err)
		}
		err = w.Close()
		return buf.Bytes(), err
	}
}

func (t *Timeline) writeEncoded(ctx context.Context, i Instant, encode func(any) ([]byte, error), v any) error {
	data, err := encode(v)
	if err != nil {
		return err
	}
	return t.Write(ctx, i, data)
}

// decode reads an instant's file, Avro or JSON, into v. An empty file leaves v
// as it is, and gives false.
func (t *Timeline) decode(ctx context.Context, i Instant, v any) (bool, error) {
	data, err := t.Read(ctx, i)
	if err != nil || len(data) == 0 {
		return false, err
	}
	if bytes.HasPrefix(data, []byte("Obj\x01")) {
		err = decodeAvro(data, v)
	} else {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return false, fault.Refusef("instant file %s/%s is damaged: %w", t.store.Location(), i.FileName(), err)
	}
	return true, nil
}

// decodeRequired is decode for a file that may not be empty.
func (t *Timeline) decodeRequired(ctx context.Context, i Instant, v any) error {
	found, err := t.decode(ctx, i, v)
	if err == nil && !found {
		return fault.Refusef("instant file %s/%s is empty", t.store.Location(), i.FileName())
	}
	return err
}

func decodeAvro(data []byte, v any) error {
	// Hudi writes the record as one uncompressed block, however large it is.
	limit := int64(len(data))
	r, err := ocf.NewReader(bytes.NewReader(data), ocf.WithMaxBlockBytes(limit),
		ocf.WithMaxDecompressedBlockBytes(limit), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return err
	}
	defer r.Close()
	if err := avroschema.Check(r.Metadata()["avro.schema"]); err != nil {
		return err
	}
	return r.Decode(v)
}
