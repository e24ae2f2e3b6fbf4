//go:build recipes || system

package recipetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	dt "agentapprovals/daemon/tests/daemontest"
)

// serve runs a server until the test ends, and shows the end of its log if the test fails.
func serve(t testing.TB, cmd *exec.Cmd, stop syscall.Signal) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	dt.Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dt.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(stop) // It may have ended already.
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", filepath.Base(cmd.Path), text[max(len(text)-1000, 0):])
		}
	})
}

// Certificate returns a self-signed certificate for 127.0.0.1 and the names, and its key, both as PEM.
func Certificate(t testing.TB, names ...string) (certificate, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	dt.Must(t, err)
	template := &x509.Certificate{
		DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = "recipetest"
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	dt.Must(t, err)
	key, err = x509.MarshalECPrivateKey(private)
	dt.Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})
}
