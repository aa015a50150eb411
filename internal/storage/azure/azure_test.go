package azure

import (
	"strings"
	"testing"
)

// No case makes a request.
func TestCredentialsGoOnlyToTheirAccount(t *testing.T) {
	const host, address = "lake@one.dfs.localhost", "https://one.blob.localhost/lake"
	for _, c := range []struct{ host, env, want string }{
		{host, "", address},
		{host, "ACCOUNT=one KEY=ZHVtbXk=", address},
		{host, "ACCOUNT=one SAS_TOKEN=?sig=dummy", address + "?sig=dummy"},
		{host, "ACCOUNT=two SAS_TOKEN=sig=dummy", address},
		{host, "CONNECTION_STRING=AccountName=one;AccountKey=ZHVtbXk=;BlobEndpoint=http://127.0.0.1:1/one", "http://127.0.0.1:1/one/lake"},
		{host, "CONNECTION_STRING=AccountName=one2;AccountKey=ZHVtbXk=;BlobEndpoint=http://127.0.0.1:1/one2", address},
		{host, "CONNECTION_STRING=AccountName=one", connectionVariable + ": "},
		{host, "KEY=ZHVtbXk=", "set AZURE_STORAGE_ACCOUNT"},
		{host, "ACCOUNT=one KEY=!", "AZURE_STORAGE_KEY: "},
		{"lake", "", "write it as abfss://container@account"},
	} {
		t.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential") // no managed identity
		for _, name := range []string{"ACCOUNT", "KEY", "SAS_TOKEN", "CONNECTION_STRING"} {
			t.Setenv("AZURE_STORAGE_"+name, "")
		}
		for setting := range strings.FieldsSeq(c.env) {
			name, v, _ := strings.Cut(setting, "=")
			t.Setenv("AZURE_STORAGE_"+name, v)
		}
		switch client, err := connect(c.host); {
		case err != nil && !strings.HasPrefix(err.Error(), c.want):
			t.Errorf("%q: got %v, want %s", c.env, err, c.want)
		case err == nil && client.URL() != c.want:
			t.Errorf("%q: got %s, want %s", c.env, client.URL(), c.want)
		}
	}
}
