package agentkit

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/testdata/fakecloud"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// The signature is the one that Volcengine's Go SDK gives this request, which is never sent.
func TestSignature(t *testing.T) {
	body := []byte(`{"RuntimeId":"r-1"}`)
	req, err := http.NewRequest(http.MethodPost, "https://open.volcengineapi.com/?Action=GetRuntime&Version=2025-10-30", nil)
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	s := service{name: "agentkit", region: "cn-beijing", keys: keys{accessKey: "AKTEST", secretKey: "SKTEST"}}
	s.sign(req, body, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
	assert.Equal(t, "HMAC-SHA256 Credential=AKTEST/20260102/cn-beijing/agentkit/request, "+
		"SignedHeaders=content-type;host;x-content-sha256;x-date, "+
		"Signature=efaa58e7fd36534c9faae619510b8a5218a1906c7735fa947c675518b73f0b41", req.Header.Get("Authorization"))

	_, _, err = fakecloud.Verify(req, body)
	require.NoError(t, err)
	_, _, err = fakecloud.Verify(req, []byte(`{"RuntimeId":"r-2"}`))
	require.Error(t, err)
}

func TestAccount(t *testing.T) {
	const global = "VOLCENGINE_ACCESS_KEY=global VOLCENGINE_SECRET_KEY=s "
	for variables, want := range map[string]string{
		"":                                    "file file cn-beijing https://open.volcengineapi.com",
		"VOLCENGINE_ACCESS_KEY=half":          "file file cn-beijing https://open.volcengineapi.com",
		"VOLC_ACCESSKEY=old VOLC_SECRETKEY=s": "old old cn-beijing https://open.volcengineapi.com",
		global + "VOLC_REGION=cn-shanghai":    "global global cn-shanghai https://open.volcengineapi.com",
		global + "VOLCENGINE_AGENTKIT_ACCESS_KEY=own VOLCENGINE_AGENTKIT_SECRET_KEY=s": "own global cn-beijing " +
			"https://open.volcengineapi.com",
		global + "AGENTKIT_CLOUD_PROVIDER=byteplus BYTEPLUS_ACCESS_KEY=plus BYTEPLUS_SECRET_KEY=s": "plus plus ap-southeast-1 " +
			"https://agentkit.ap-southeast-1.byteplusapi.com",
	} {
		t.Run(variables, func(t *testing.T) {
			t.Setenv("HOME", testenv.Write(t, map[string]string{
				".agentkit/config.yaml": "\uFEFFregion: x\r\nvolcengine:\r\n  access_key: file\r\n  secret_key: s\r\n",
			}))
			for entry := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			b, err := Open(backend.Site{}, nil)
			require.NoError(t, err)
			c := b.(*cloud)
			got := []string{c.api.keys.accessKey, c.iam.keys.accessKey, c.api.region, c.api.endpoint}
			assert.Equal(t, want, strings.Join(got, " "))
		})
	}
}
