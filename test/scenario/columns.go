package scenario

import (
	"fmt"
	"slices"
	"strings"
)

// A Column is a Spark SQL expression of k, the row's number, and n, a number
// that differs between the versions of a row.
type Column struct{ Name, SQL string }

// oneOf cycles through values of a type. Its column is nullable.
func oneOf(name, sqlType string, values ...string) Column {
	var sql strings.Builder
	// The hash keeps the columns from turning null on the same rows.
	fmt.Fprintf(&sql, "case pmod(hash(n, '%s'), %d)", name, len(values)+1)
	for i, v := range values {
		fmt.Fprintf(&sql, " when %d then cast(%s as %s)", i, v, sqlType)
	}
	return Column{name, sql.String() + " end"}
}

// Flat is a few ordinary columns.
var Flat = []Column{
	{"version", "n"},
	{"label", "concat('label-', lpad(n, 6, '0'))"},
	{"amount", "if(n % 7 = 0, null, n / 8)"},
}

var scalars = []Column{
	oneOf("c_boolean", "boolean", "true", "false"),
	oneOf("c_byte", "tinyint", "-128", "0", "127"),
	oneOf("c_short", "smallint", "-32768", "n % 100", "32767"),
	oneOf("c_int", "int", "-2147483648", "n", "2147483647"),
	oneOf("c_long", "bigint", "'-9223372036854775808'", "n * 1000003L", "9223372036854775807"),
	oneOf("c_float", "float", "0.1", "n / 3", "'-0.0'", "'NaN'", "'Infinity'", "'1.4E-45'"),
	oneOf("c_double", "double", "0.1", "n / 3", "'-0.0'", "0", "'NaN'", "'Infinity'", "'-Infinity'"),
	oneOf("c_string", "string", "''", "concat('text ', n)", "'naïve 日本語 🙂'", "repeat('long ', 30)"),
	oneOf("c_binary", "binary", "x''", "x'00ff80'", "concat('bytes ', n)"),
	oneOf("c_date", "date", "'1969-12-31'", "date_add(date'2020-01-01', n % 999)", "'9999-12-31'"),
	oneOf("c_timestamp", "timestamp", "'1969-12-31 23:59:59.999999'", "timestamp_micros(1700000000000000L + n * 1001L)"),
	oneOf("c_timestamp_ntz", "timestamp_ntz", "'1955-11-05 06:00:00.000001'", "'2024-02-29 12:30:45.123456'"),
	oneOf("c_decimal_38", "decimal(38,10)", "'-9999999999999999999999999999.9999999999'", "n / 7", "0", "'0.0000000001'"),
	oneOf("c_decimal_20", "decimal(20,4)", "'-1.5'", "n / 7", "'9999999999999999.9999'"),
	{"r_boolean", "n = k or hash(n) > 0"},
	{"r_long", "hash(n) * 65537L"},
	{"r_double", "n * 0.25D"},
}

// smallDecimals fit in an integer. Beside them, bulk_insert's row writer
// switches to Spark's legacy Parquet layout unless it is told not to.
var smallDecimals = []Column{
	oneOf("c_decimal_5", "decimal(5,2)", "'-999.99'", "n % 1000 / 7", "'0.01'"),
	oneOf("c_decimal_15", "decimal(15,3)", "'-0.001'", "n / 7", "'999999999999.999'"),
}

var nested = []Column{
	oneOf("c_list", "array<int>", "array()", "array(n)", "array(n, -1, n + 1)"),
	oneOf("c_map", "map<string,bigint>", "map()", "map('a', n)", "map('z', n, '', null, 'é', -1)"),
	oneOf("c_struct", "struct<a:int,b:string,deep:struct<d:date,m:decimal(20,4)>>",
		"struct(null, null, null)", "struct(n, '', struct(null, null))", "struct(n, 'b', struct(date'2001-02-03', n / 7))"),
	oneOf("c_structs", "array<struct<x:int,tags:array<string>>>",
		"array()", "array(struct(null, null))", "array(struct(n, array('p', '')), struct(n, array()))"),
	oneOf("c_lists", "array<array<bigint>>", "array()", "array(array())", "array(array(n, 2), array(), array(3))"),
	oneOf("c_map_of_structs", "map<string,struct<v:double,at:timestamp>>",
		"map()", "map('none', null)", "map('k', struct(n / 3, timestamp'2020-01-01 00:00:00.5'), 'l', struct(null, timestamp'2021-01-01'))"),
	oneOf("c_map_of_lists", "map<string,array<string>>", "map('none', null)", "map('e', array(), 'f', array(string(n)))"),
	{"r_list", "array(n, k)"},
	{"r_map", "map('n', n, 'k', k)"},
	{"r_struct", "named_struct('n', n, 'pair', array(k, n))"},
}

// NullElements are lists that hold nulls, which two-level lists cannot store.
var NullElements = []Column{
	oneOf("c_list_nulls", "array<string>", "array(null)", "array('a', null, string(n))"),
	oneOf("c_structs_nulls", "array<struct<x:int,y:string>>", "array(null)", "array(struct(n, 'y'), null)"),
	oneOf("c_lists_nulls", "array<array<int>>", "array(null)", "array(array(null, n), null, array())"),
}

// EveryType has each Spark SQL type that Hudi stores, with its edge values.
// Names that start with r_ are required columns, the others nullable.
var EveryType = slices.Concat(Flat, scalars, smallDecimals, nested)

// Without returns the columns that have none of the names.
func Without(columns []Column, names ...string) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return slices.Contains(names, c.Name) })
}
