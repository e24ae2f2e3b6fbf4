package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

func start(t *testing.T, data string) func(tool, args, want string) {
	h := dt.Connect(t, dt.Command(dt.Self(), dt.Program(t, "adsandbox"), "--data", data), nil)
	return func(tool, args, want string) {
		t.Helper()
		var out json.RawMessage
		if err := h.Call(t.Context(), tool, json.RawMessage(args), &out); err != nil {
			out = []byte(err.Error())
		}
		if !strings.Contains(string(out), want) {
			t.Errorf("%s %s gave %s, want %s", tool, args, out, want)
		}
	}
}

func TestTools(t *testing.T) {
	data := filepath.Join(t.TempDir(), "account.json")
	call := start(t, data)
	call("get_campaign", `{"campaign_id":"1001"}`, `"name":"Brand – US"`)
	call("set_budget", `{"campaign_id":"1002","daily_budget":40.00000000000000000001}`, "40.00000000000000000001")
	call("set_status", `{"campaign_id":"1003","status":"PAUSED"}`, "PAUSED")
	for _, budget := range []string{``, `,"daily_budget":0`, `,"daily_budget":"5"`, `,"daily_budget":null`, `,"daily_budget":1e999`} {
		call("set_budget", `{"campaign_id":"1002"`+budget+`}`, "a number above 0")
	}
	call("set_status", `{"campaign_id":"1003","status":"paused"}`, "ENABLED or PAUSED")
	call("get_campaign", `{"campaign_id":"7"}`, "no campaign")
	call("list_campaigns", `{"all":true}`, "unknown argument")

	again := start(t, data)
	again("list_campaigns", `{}`, "40.00000000000000000001")
	again("get_campaign", `{"campaign_id":"1003"}`, "PAUSED")
}

func TestAnEditFromOutside(t *testing.T) {
	data := filepath.Join(t.TempDir(), "account.json")
	call := start(t, data)
	text, err := os.ReadFile(data)
	dt.Must(t, err)
	save := func(from, to string) {
		dt.Must(t, os.WriteFile(data, []byte("\uFEFF"+strings.NewReplacer("\n", "\r\n", from, to).Replace(string(text))), 0o600))
	}
	save(`"dailyBudget": 40`, `"dailyBudget": 41.50`)
	call("get_campaign", `{"campaign_id":"1001"}`, `"dailyBudget":41.50`)
	save(`"dailyBudget": 40`, `"daily_budget": 41`)
	call("set_budget", `{"campaign_id":"1002","daily_budget":5}`, "cannot read "+data)
}
