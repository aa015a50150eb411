package cli

//go:generate go test -run TestReference -update

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dredge/dredge/config/tablekey"
	"github.com/dredge/dredge/test/fixture"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

const regenerate = "go test ./internal/cli -run TestReference -update"

// machineDefaults words the defaults that differ between machines.
var machineDefaults = map[string]string{
	"workers":  "the number of cores, or [more](performance.md#memory)",
	"data-dir": "`$XDG_STATE_HOME/dredge`, or `~/.local/state/dredge`",
}

func TestReference(t *testing.T) {
	want := reference()
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "TMPDIR"} {
		t.Setenv(name, "/elsewhere")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1))
	if reference() != want {
		t.Fatal("a flag's default depends on the machine; add it to machineDefaults")
	}
	page := filepath.Join(fixture.Root, "docs", "reference.md")
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || string(got) != want {
		t.Errorf("docs/reference.md is stale (%v); run: %s", err, regenerate)
	}
}

func reference() string {
	var b strings.Builder
	fmt.Fprintf(&b, `# Reference

Every command, flag and table setting. [commands.md](commands.md) and [settings.md](settings.md) have the rules.
This page is generated from the code, by %s.

## Commands

A flag that has a variable can also be [set in the YAML file](settings.md#the-services-settings).

| Command | Does |
|---|---|
`, code(regenerate))
	commands := leafCommands(rootCommand())
	for _, cmd := range commands {
		row(&b, fmt.Sprintf("[%s](#%s)", code(cmd.CommandPath()), strings.ReplaceAll(cmd.CommandPath(), " ", "-")), cmd.Short)
	}
	row(&b, "[`dredge completion`](commands.md#shell-completion)", "Print a shell's completion script")
	for _, cmd := range commands {
		commandSection(&b, cmd)
	}
	b.WriteString("\n## Table settings\n\nA key with no default is unset. Where one source sets both spellings of a key, the first counts.\n")
	for _, g := range tablekey.Groups {
		keySection(&b, g)
	}
	return b.String()
}

func commandSection(b *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(b, "\n### %s\n\n```text\n%s %s\n\n%s\n```\n", cmd.CommandPath(), cmd.Parent().CommandPath(), cmd.Use,
		cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.Example != "" {
		fmt.Fprintf(b, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	b.WriteString("\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n")
	settings := settingNames()
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		placeholder, usage := pflag.UnquoteUsage(f)
		placeholder = cmp.Or(map[string]string{"string": "value", "strings": "list", "stringArray": "value", "int": "n"}[placeholder], placeholder)
		usage, unset, _ := strings.Cut(usage, " (default: ")
		if value := strings.Trim(f.DefValue, "[]"); value != "false" {
			unset = cmp.Or(machineDefaults[f.Name], strings.TrimSuffix(unset, ")"), code(value))
		}
		name := ""
		if slices.Contains(settings, f.Name) {
			name = variable(f.Name)
		}
		row(b, code(strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(placeholder))), code(name), unset, usage)
	})
}

func keySection(b *strings.Builder, g tablekey.Group) {
	page, _, _ := strings.Cut(g.Page, "#")
	fmt.Fprintf(b, "\n### %s\n\nSee [%s](%s).\n\n| Key | Default | Meaning |\n|---|---|---|\n", g.Title, page, g.Page)
	for _, k := range g.Keys {
		name, meaning := code(k.Name), k.Meaning
		if k.Older != "" {
			name += ", or " + code(k.Older)
		}
		unset := cmp.Or(code(k.Default), k.Otherwise)
		if k.Flink.Name != "" {
			name += ", or in Flink " + code(k.Flink.Name)
		}
		if k.Flink.Default != "" {
			unset += ", or in Flink " + code(k.Flink.Default)
		}
		if choices := code(strings.Join(k.Choices, "`, `")); k.List {
			meaning += ". A list of " + choices
		} else if choices != "" && k.Choices[0] != "true" {
			meaning += ". One of " + choices
		}
		row(b, name, unset, meaning)
	}
}

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

func row(b *strings.Builder, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(b, "| %s ", strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell))
	}
	b.WriteString("|\n")
}
