package ansible

import _ "embed" // for the plugin's source

// PluginFile is the name to save Plugin under, in a folder that ANSIBLE_CALLBACK_PLUGINS lists.
const PluginFile = "ostler_failure_log.py"

// Plugin is the source of the callback plugin that writes the file ANSIBLE_FAILURE_LOG.
//
//go:embed ostler_failure_log.py
var Plugin string
