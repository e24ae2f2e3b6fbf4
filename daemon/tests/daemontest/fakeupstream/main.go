// Command fakeupstream is an MCP server for tests. It writes raw JSON-RPC, so that it can misbehave,
// and is steered by files in the folder that it is given. daemontest.Upstream describes them.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

type request struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name      string `json:"name"`
		Arguments struct {
			Key   string          `json:"key"`
			Value json.RawMessage `json:"value"`
		} `json:"arguments"`
		RequestID json.RawMessage `json:"requestId"`
		Meta      struct {
			ProgressToken json.RawMessage `json:"progressToken"`
		} `json:"_meta"`
	} `json:"params"`
}

func main() {
	must(os.Chdir(os.Args[1]))
	add("pids", fmt.Sprintln(os.Getpid()))
	fmt.Fprint(os.Stderr, file("stderr"))
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var r request
		if must(json.Unmarshal(line, &r)); r.Method == "notifications/cancelled" {
			add("cancelled", string(line))
			if act := file("on-cancel"); act != "" {
				request{ID: r.Params.RequestID}.answer("cancel", act)
			}
		}
		if r.ID == nil || r.Method == "" {
			continue
		}
		step := map[string]string{"initialize": "start", "tools/list": "list", "tools/call": r.Params.Name}[r.Method]
		if key := r.Params.Arguments.Key; key != "" && file("on-"+step+"-"+key) != "" {
			step += "-" + key
		}
		act := file("on-" + step)
		if r.Method == "tools/call" {
			add("calls", string(line))
		}
		switch act {
		case "crash":
			r.effect()
			os.Exit(3)
		case "deaf":
			r.answer(step, "")
			time.Sleep(time.Hour)
		case "requests":
			for i := 0; ; i++ {
				fmt.Printf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`+"\n", i)
				add("sent", ".")
			}
		}
		go r.answer(step, act)
	}
}

func (r request) answer(step, act string) {
	if lines, ok := strings.CutPrefix(act, "raw "); ok {
		fmt.Println(strings.NewReplacer("$ID", string(r.ID), "$TOKEN", string(r.Params.Meta.ProgressToken)).Replace(lines))
		return
	}
	switch act {
	case "progress":
		if token := r.Params.Meta.ProgressToken; token != nil {
			for n := 1; n <= 2; n++ {
				fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":2,"message":"step %[2]d"}}`+"\n", token, n)
			}
		}
		fallthrough
	case "hold":
		for file("on-"+step) == act {
			time.Sleep(2 * time.Millisecond)
		}
		r.answer(step, file("on-"+step))
	case "mute":
		r.effect()
	case "garbage":
		fmt.Println("Listening for requests!")
	case "huge":
		r.send("result", `{"content":[{"type":"text","text":"`+strings.Repeat("x", 5<<20)+`"}]}`)
	case "rpc-error":
		r.send("error", `{"code":-32602,"message":"no, not that"}`)
	case "error-after":
		r.effect()
		r.send("result", `{"content":[{"type":"text","text":"half done"}],"isError":true}`)
	case "notify":
		fmt.Print(strings.Repeat(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"x"}}`+"\n", 3000))
		r.answer(step, "")
	case "fork", "detach":
		child := exec.Command("sleep", "600")
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: act == "detach"}
		must(child.Start())
		add("pids", fmt.Sprintln(child.Process.Pid))
		r.answer(step, "")
	case "":
		r.behave(step)
	default:
		r.send("result", act)
	}
}

func (r request) behave(step string) {
	switch step {
	case "":
		r.send("error", `{"code":-32601,"message":"method not found"}`)
	case "start":
		r.send("result", `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}`)
	case "list":
		r.send("result", `{"tools":[`+file("tools")+`]}`)
	default:
		r.effect()
		r.send("result", `{"content":[],"structuredContent":{"value":`+cmp.Or(file(r.valueFile()), file("value"))+`}}`)
	}
}

func (r request) effect() {
	if r.Params.Name == "set" {
		must(os.WriteFile("value.new", r.Params.Arguments.Value, 0o644))
		must(os.Rename("value.new", r.valueFile()))
	}
}

func (r request) valueFile() string { return strings.TrimSuffix("value-"+r.Params.Arguments.Key, "-") }

func (r request) send(member, value string) {
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"%s":%s}`+"\n", r.ID, member, value)
}

func file(name string) string {
	text, _ := os.ReadFile(name) // A missing file is an empty one.
	return string(text)
}

func add(name, text string) {
	f, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(err)
	defer f.Close()
	_, err = f.WriteString(text)
	must(err)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
