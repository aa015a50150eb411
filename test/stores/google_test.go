package stores

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestGCSSignsInWithDefaultCredentials(t *testing.T) {
	s := serve(t, fakeGCS)
	file := filepath.Join(t.TempDir(), "credentials.json")
	must(t, os.WriteFile(file, fmt.Appendf(nil,
		`{"type":"authorized_user","client_id":"dummy","client_secret":"dummy","refresh_token":"dummy","token_uri":"%s/token"}`, s.url), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	s.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"granted","expires_in":3600}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			answer(w, r, http.StatusUnauthorized)
		default:
			server.ServeHTTP(w, r)
		}
	})
	must(t, s.table(t).Put(t.Context(), "f", noise(3)))
	wantContent(t, s.table(t), "f", noise(3))
}
