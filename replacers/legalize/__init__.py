"""Every op is spelled so that the IR has it and the runtime gets it right."""
