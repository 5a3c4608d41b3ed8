package apiserver

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // offers --logging-format=json
	"k8s.io/component-base/term"

	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apiserver/admission"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apiserver/applications"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/apiserver/uninstall"
	"github.com/brewlet-apiserver/brewlet-apiserver/pkg/storage/backup"
)

// The defaults of GOGC trade CPU for memory: the heap is mostly caches, and the process mostly idle. The
// subcommands' heaps are too small to gain from the lower one.
const (
	serverGCPercent     = 15
	subcommandGCPercent = 50
)

// NewCommand returns the brewlet-apiserver command.
func NewCommand() *cobra.Command {
	options, logging := NewOptions(), logs.NewOptions()
	command := &cobra.Command{
		Use:     "brewlet-apiserver",
		Short:   "Serve the node.brewlet.sh API, admit Java pods, and run the controllers",
		Example: "  brewlet-apiserver --kubeconfig ~/.kube/config --data-dir ./data",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := setUpProcess(logging, serverGCPercent); err != nil {
				return err
			}
			if err := options.Complete(command.Flags()); err != nil {
				return err
			}
			if err := options.Validate(); err != nil {
				return err
			}
			return Run(command.Context(), options)
		},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		command.Version = build.Main.Version
	}

	sections := options.Flags()
	logsapi.AddFlags(logging, sections.FlagSet("logging"))
	for _, name := range sections.Order {
		command.Flags().AddFlagSet(sections.FlagSets[name])
	}
	// The root has too many flags for one list. Its subcommands keep the usual help.
	plain := &cobra.Command{}
	for _, sub := range []*cobra.Command{
		newAdmissionCommand(), newApplicationsCommand(),
		backup.NewBackupCommand(), backup.NewRestoreCommand(), backup.NewDiscardCommand(), uninstall.NewCommand(),
	} {
		sub.SetUsageFunc(plain.UsageFunc())
		sub.SetHelpFunc(plain.HelpFunc())
		command.AddCommand(sub)
		command.Long += "\n  " + sub.Name() + ": " + sub.Short
	}
	command.Long = command.Short + ".\n\nTo start it:\n" + command.Example + "\n\nSubcommands:" + command.Long
	width, _, _ := term.TerminalSize(os.Stdout) // 0, and no wrapping, where there is no terminal
	cliflag.SetUsageAndHelpFunc(command, sections, width)
	return command
}

func newAdmissionCommand() *cobra.Command {
	options, logging := admission.NewOptions(), logs.NewOptions()
	command := &cobra.Command{
		Use:   "admission",
		Short: "Admit Java pods, also while the server is down",
		Long: "Serves the pod webhook and nothing else. It stores nothing, and starts without the server. The Helm chart\n" +
			"runs two, with the server's certificate.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := setUpProcess(logging, subcommandGCPercent); err != nil {
				return err
			}
			if err := options.Validate(); err != nil {
				return err
			}
			return admission.Run(command.Context(), options)
		},
	}
	options.AddFlags(command.Flags())
	logsapi.AddFlags(logging, command.Flags())
	return command
}

func newApplicationsCommand() *cobra.Command {
	var options applications.Options
	logging := logs.NewOptions()
	command := &cobra.Command{
		Use:   "applications",
		Short: "Run the controller of JavaApplications",
		Long: "Keeps each JavaApplication's Deployment, Service and HorizontalPodAutoscaler as its spec says. It does not need\n" +
			"the server. The Helm chart runs it with a service account of its own.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := setUpProcess(logging, subcommandGCPercent); err != nil {
				return err
			}
			return applications.Run(command.Context(), options)
		},
	}
	options.AddFlags(command.Flags())
	logsapi.AddFlags(logging, command.Flags())
	return command
}

// setUpProcess configures logging and the garbage collector for a command that serves.
func setUpProcess(logging *logs.Options, gcPercent int) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	gates := featuregate.NewFeatureGate()
	utilruntime.Must(logsapi.AddFeatureGates(gates))
	return logsapi.ValidateAndApply(logging, gates)
}
