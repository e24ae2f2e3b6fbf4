// Command try walks a new user through an approval, with the real programs and a throwaway daemon.
//
// It plays the agent over MCP, with git or with aacall, and leaves the owner's part to aactl, so nothing it shows is staged.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"agentapprovals/gate/escape"
)

func main() { os.Exit(run()) }

func run() int {
	bin := flag.String("bin", "bin", "the `folder` that holds the built programs")
	config := flag.String("config", "", "a config.toml `file` for the daemon")
	recipe := flag.String("plans", "", "walk through plans instead, with adsandbox's recipe `file`")
	push := flag.Bool("push", false, "walk through a git push instead")
	action := flag.Bool("action", false, "walk through an action instead")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: try [-bin FOLDER] [-config FILE] [FILE.md]\n       try [-bin FOLDER] -plans RECIPE\n       try [-bin FOLDER] -push | -action")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 1 || (*recipe != "" || *push || *action) && (flag.NArg() > 0 || *config != "") || *recipe != "" && *push || *action && (*recipe != "" || *push) {
		flag.Usage()
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var err error
	switch {
	case *action:
		err = tryAction(ctx, *bin)
	case *push:
		err = tryPush(ctx, *bin)
	case *recipe != "":
		err = tryPlans(ctx, *bin, *recipe)
	default:
		err = tryDocument(ctx, *bin, *config, flag.Arg(0))
	}
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		fmt.Fprintln(os.Stderr, "try:", escape.Line(err.Error()))
		return 1
	}
	return 0
}
